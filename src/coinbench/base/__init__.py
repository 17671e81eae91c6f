"""What every step shares: errors, the console, settings, files, digests and names.

Nothing comes in or goes out.
It may import nothing else of coinbench.
"""
