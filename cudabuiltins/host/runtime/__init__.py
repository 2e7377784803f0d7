"""A stand-in for `libcudart` and `libcuda`.

Its C side is generated from the toolkit's headers, and only forwards each call over a socket. A server, one
for each process of the program, answers it with a function in `calls`.
"""
