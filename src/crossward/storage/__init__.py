"""Files and folders that survive a kill, and that say when they are damaged."""
