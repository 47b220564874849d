"""The same three workflows, written once for each runtime.

Every step adds one to a number. A side's module has a function for each shape:

- `chain(steps)` takes a number through that many steps, one after another;
- `parallel(steps)` gives a number to that many steps at once, and lists their results;
- `each(items)` runs one step on each number of a list, and lists the results.

It also takes a folder and the side's options, and is a context manager. It builds the workflow and
opens the storage, which are not timed, and yields a function that makes one new run.
"""
