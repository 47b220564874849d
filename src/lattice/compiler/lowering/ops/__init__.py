"""Each op's lowering: its written fields to the fields of its LIR node, with its result's type."""
