"""From the words of a request to a plan or a command, with an account of the words that were not used."""
