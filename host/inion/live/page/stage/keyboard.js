// One computer has one keyboard, and the operator's window has it after a click on Start. So while the participant's
// window shows something, the operator's passes its keys on. Otherwise no response would count, and no key would stop it.

const channel = new BroadcastChannel("inion-keyboard");
// The participant's window asks twice a second. If it stops asking, it has been closed.
const ASKED_MS = 1500;

// For the participant's window: whether it wants the keys now.
export function askForKeys(isWanted) { channel.postMessage({ isWanted }); }

// `press` gets { key, repeat, timeStamp } for each key of either window. It returns true if the key was a response.
export function onKey(press) {
  addEventListener("keydown", (event) => press(event) && event.preventDefault());
  channel.onmessage = ({ data, timeStamp }) => data.key && press({ ...data, timeStamp: timeStamp - data.ageMs });
}

// For the operator's window. What is typed into a box stays there.
export function passKeysOn() {
  let wantedUntilMs = 0;
  channel.onmessage = ({ data }) => {
    if ("isWanted" in data) wantedUntilMs = data.isWanted ? performance.now() + ASKED_MS : 0;
  };
  addEventListener("keydown", (event) => {
    if (performance.now() > wantedUntilMs || event.target.matches?.("textarea, input:not([type=checkbox])")) return;
    channel.postMessage({ key: event.key, repeat: event.repeat, ageMs: performance.now() - event.timeStamp });
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
