from coinbench.cli import main

main()
