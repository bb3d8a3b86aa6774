"""One function per job: what each command calls."""
