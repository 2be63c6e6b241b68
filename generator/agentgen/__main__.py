from agentgen.cli.entry import main

main()
