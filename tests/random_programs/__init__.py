"""Random well-typed programs, and what the language's rules say that they print.

Nothing here shares code with the compiler: the generator knows only shapes (integer, string,
tuple...), the checker works out the types, and the evaluator runs the tree.
"""
