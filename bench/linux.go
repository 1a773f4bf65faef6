package main

var linuxSuites []suite
