lattice: 1
name: indentation
nodes:
  a:
    op: PACK
   value: 1
