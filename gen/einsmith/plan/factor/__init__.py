"""Factorisations of one matrix, and solves with them.

job      what a method is asked to do, and what it must offer
methods  the table of methods, and the choice among them
blocked  the method for any function, size and target
unrolled the methods for one small matrix of fixed size
"""
