"""Made-up exchanges for nodes with no examples. Each shows that some things go unanswered."""

QUOTING = (
    (
        "Copy the details of a delivery.\nFields:\n"
        "- carrier\n"
        "- destination\n"
        "- due\n"
        "- item\n"
        "- item_brand\n"
        "- weight (number)\n"
        "Text: send the Lumo Arc lamp to Bergen by next Friday",
        '{"destination": "Bergen", "due": "by next Friday", "item": "lamp", '
        '"item_brand": "Lumo Arc"}',
    ),
    (
        "Copy the details of a job search.\nFields:\n"
        "- company\n"
        "- contract\n"
        "- job_title\n"
        "- region\n"
        "- salary (number)\n"
        "Text: Any openings for a welder, from $52,000?",
        '{"job_title": "welder", "salary": "52,000"}',
    ),
)

TABULATING = (
    (
        "Copy the details of a weighbridge ticket.\nFields:\n"
        "- ticket: the ticket's code\n"
        "- loads (list of object)\n"
        "  - material\n"
        "  - sacks (number)\n"
        "  - sack_weight (number)\n"
        "  - weight (number)\n"
        "- cargo (number): the weight without the pallets\n"
        "- laden (number): the weight with the pallets\n"
        "Text: Gate 2 | Ticket | W-77\n"
        "Material | Kg each | Sacks | Kg\n"
        "Sand 0.5 mm, washed | 25.0 | 8 | 200.0\n"
        "Grade 3 gravel | 12.5 | 2 | 25.0\n"
        "Load | 225.0\n"
        "Pallets | 40.0\n"
        "In all | 265.0",
        '{"ticket": "W-77", "loads": ['
        '{"material": "Sand 0.5 mm, washed", "sack_weight": "25.0", "sacks": "8", '
        '"weight": "200.0"}, '
        '{"material": "Grade 3 gravel", "sack_weight": "12.5", "sacks": "2", "weight": "25.0"}], '
        '"cargo": "225.0", "laden": "265.0"}',
    ),
)

FILLING = (
    (
        "Work out a loan's repayments.\nFields:\n"
        "- amount (integer): The sum borrowed.\n"
        "- rate (number): The yearly interest rate.\n"
        "- branch (string, optional): The branch's town.\n"
        "- insured (boolean, optional): Whether to add insurance. Default is false.\n"
        "- currency (string, optional): Currency code.\n"
        "Text: What would I repay on 12,000 at 4% from your Leeds branch, with insurance?",
        '{"amount": 12000, "rate": 0.04, "branch": "Leeds", "insured": true}',
    ),
)

DECLINING = (
    (
        "Options:\n- book_room: Reserve a meeting room.\nText: How many holidays do I have left?",
        '{"id": null}',
    ),
    (
        "Options:\n- track: Find a parcel.\n- renew: Extend a licence.\nText: Where is my package?",
        '{"id": "track"}',
    ),
    (
        "Options:\n- wall_area: Calculate the area of a wall.\nText: Calculate a tank's volume.",
        '{"id": null}',
    ),
)
