lattice: 1
name: escape
input: {type: object, properties: {id: {type: string, pattern: "^\d+$"}}}
