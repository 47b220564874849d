lattice: 1
name: tab
nodes:
  a:
	op: PACK
