"""Sites to LLVM IR and PTX."""
