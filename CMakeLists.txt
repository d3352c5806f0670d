cmake_minimum_required(VERSION 3.18...3.31)
project(inion LANGUAGES C)
