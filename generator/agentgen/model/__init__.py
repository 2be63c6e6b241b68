"""The values that the shared code and the hosts pass to each other."""
