lattice: 1
name: helpdesk
description: Sends each ticket of an office helpdesk to a team.

input:
  type: object
  required: [subject, description]
  properties:
    subject: {type: string, maxLength: 200}
    description: {type: string, maxLength: 4000}

nodes:
  team:
    op: LLM_CLASSIFY
    labels:
      accounts: passwords, signing in, permissions, new starters and leavers
      devices: laptops, phones, screens, printers and other equipment
      network: wifi, VPN, slow or lost connections
      software: installing programs, licences, crashes and errors
      security: phishing, viruses, lost or stolen equipment, leaked data
      facilities: the building, desks, heating, lights and doors
    examples: team.jsonl   # `lattice teach` writes this
    min_confidence: 0.7
    out: $vars.team

output:
  team: $vars.team
