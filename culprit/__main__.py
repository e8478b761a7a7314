from culprit.cli import main

main()
