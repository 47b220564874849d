lattice: 2
name: newer
whatever: 1
