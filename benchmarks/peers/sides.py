"""The peers' sides. This runs in their own environment, and writes `answers.json`."""

import json
import sys
from pathlib import Path

# For the commonest layout of the sample invoices, written with those files open.
TEMPLATE = r"""
issuer: sample
keywords: [Bruttosumme]
fields:
  invoice_number: '\(\d{3}\) Nr\. (\S+) vom'
  date: '\(\d{3}\) Nr\. \S+ vom (\d\d\.\d\d\.\d{4})'
  amount: 'Bruttosumme\s+(-?[\d.]+,\d\d)'
options: {decimal_separator: ',', date_formats: ['%d.%m.%Y']}
"""


def invoice2data(*, has_template):
    from invoice2data import extract_data
    from invoice2data.extract.loader import read_templates

    if has_template:
        Path("templates").mkdir(exist_ok=True)
        Path("templates/sample.yml").write_text(TEMPLATE)
    templates = read_templates("templates" if has_template else None)
    for file in sorted(Path("invoices").iterdir()):
        found = extract_data(str(file), templates)
        yield found and {
            "number": found["invoice_number"],
            "date": f"{found['date']:%Y-%m-%d}",
            "total": found["amount"],
        }


def setfit():
    """Train on five rounds of pairs. The usual twenty take four times as long."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    def rows(name):
        return [json.loads(line) for line in Path(name).read_text().splitlines()]

    examples = [
        {"text": row["input"]["text"], "label": row["expected"]["label"]}
        for row in rows("examples.jsonl")
    ]
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    settings = TrainingArguments(num_iterations=5, save_strategy="no", report_to="none")
    Trainer(model, settings, train_dataset=Dataset.from_list(examples)).train()
    return map(str, model.predict([row["text"] for row in rows("test.jsonl")]))


if __name__ == "__main__":
    side = sys.argv[1]
    answers = setfit() if side == "setfit" else invoice2data(has_template=side == "template")
    Path("answers.json").write_text(json.dumps(list(answers)))
