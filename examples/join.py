"""Give each order (JSON Lines, with "user_id") the name of its user (CSV, with id and name).

python examples/join.py users.csv orders.jsonl named-orders.jsonl
"""

import sys

import fastshuffle as fs


def by_id(user):
    yield int(user["id"]), user["name"]  # CSV cells are strings.


def by_user(order):
    yield order["user_id"], order


def attach(user_id, names, orders):
    fs.task().count("orders without a user", 0 if names else len(orders))
    for order in orders:
        yield {**order, "name": names[0] if names else None}


users, orders, output = sys.argv[1:]
sources = [(fs.read(users), by_id), (fs.read(orders), by_user)]
result = fs.mapreduce(sources, reducer=attach, output=output)
print(result.counters["orders without a user"], "orders have no user")
