"""Which cases a change needs: footprints, the choice, its shards, and what no case covers."""
