"""One file a command, since their subcommands share names."""
