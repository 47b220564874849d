"""Phase 4: runs the other phases, then resolves policies and tuning into one program."""
