"""The pool of processes in which libclang and LLVM run."""
