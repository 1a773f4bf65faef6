package main

var scriptSuites []suite
