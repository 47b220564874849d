"""Tickets that a model wrote and labelled for this benchmark."""

URGENCY = {
    "urgent": [
        "Production is down",
        "None of our drivers can get their routes and the vans leave in ten minutes.",
        "A former employee is downloading client files right now.",
        "The till system has frozen with a queue out of the door.",
        "Salaries did not go out this morning.",
        "There is smoke coming from the comms cupboard.",
        "Every booking made since midnight has been lost.",
        "The site shows one customer's orders to another.",
        "Our domain has lapsed and all mail is bouncing.",
        "The cold store's alarm is off and the temperature is climbing.",
    ],
    "not_urgent": [
        "The footer still says last year.",
        "When convenient, please add Priya to the design mailing list.",
        "Is there a printable version of the handbook?",
        "We may need two more licences in the autumn.",
        "The production report would look better in landscape.",
        "My mouse mat is wearing out.",
        "Just confirming that Friday's fix worked.",
        "Which font do we use for letters?",
        "It would be nice to sort the contacts by surname.",
        "Please archive the old project folder at some point.",
    ],
}
PURPOSE = {
    "bug": [
        "Saving a draft wipes its attachments.",
        "The map is blank on Android 14.",
        "Discount codes are applied twice.",
        "Printing cuts off the right-hand column.",
        "I get logged out every few seconds.",
        "The weekly digest lists closed tickets as open.",
    ],
    "feature": [
        "Let us schedule drafts to send later.",
        "A satellite view for the map, please.",
        "We would love discount codes that expire.",
        "Add a print layout for labels.",
        "Support logging in with a passkey.",
        "Could the digest be sent to Slack too?",
    ],
    "question": [
        "How long are drafts kept?",
        "Where does the map get its data?",
        "Can two discount codes be combined?",
        "How do I print only one page?",
        "What happens if I lose my login token?",
        "Who receives the weekly digest?",
    ],
}
