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
