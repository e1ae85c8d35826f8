"""Prints random Avro cases as JSON lines: cases.py SEED COUNT.

Each has a writer's schema, a reader's that evolved from it, data that fastavro wrote, and what
fastavro reads from that data. fastavro takes logical types from the writer, so its times and amounts
are those that were sent.
"""
import copy, datetime, decimal, fractions, io, json, random, struct, sys, uuid

import fastavro

rng = random.Random(int(sys.argv[1]))
decimal.getcontext().prec = 60
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
PROMOTIONS = {"int": ["long", "double"], "long": ["double"], "float": ["double"], "string": ["bytes"]}
TIMES = {"date": "int", "time-millis": "int", "time-micros": "long", "timestamp-millis": "long", "timestamp-micros": "long"}
DEFAULTS = [("long", -7), ("string", "默认"), (["null", "int"], None), ({"type": "array", "items": "boolean"}, [True]), ("double", 0.5)]
names = iter(range(10**9))


def kind(s):
    return "union" if isinstance(s, list) else s if isinstance(s, str) else s["type"]


def time_type():
    logical = rng.choice(list(TIMES))
    return {"type": TIMES[logical], "logicalType": logical}


def record(depth):
    s = {"type": "record", "name": f"R{next(names)}", "namespace": rng.choice(["a", "a.b"])}
    s["fields"] = [{"name": f"f{i}", "type": schema(depth + 1)} for i in range(rng.randint(1, 4))]
    if rng.random() < 0.1:
        s["fields"].append({"name": "next", "type": ["null", f"{s['namespace']}.{s['name']}"]})
    return s


def schema(depth, in_union=False):
    choice = rng.randrange(13 if depth < 3 else 8)
    if choice < 3:
        return rng.choice(["boolean", "int", "long", "float", "double", "string", "bytes"])
    if choice == 3:
        return time_type()
    if choice in (4, 5):
        s = {"type": "bytes"} if choice == 4 else {"type": "fixed", "name": f"D{next(names)}", "size": 8}
        return s | {"logicalType": "decimal", "precision": 12, "scale": rng.randint(0, 4)}
    if choice == 6:
        return {"type": "enum", "name": f"E{next(names)}", "symbols": ["A", "B", "C"]}
    if choice == 7:
        return rng.choice([{"type": "fixed", "name": f"F{next(names)}", "size": 3}, {"type": "string", "logicalType": "uuid"}])
    if choice == 8:
        return {"type": "array", "items": schema(depth + 1)}
    if choice == 9:
        return {"type": "map", "values": schema(depth + 1)}
    if choice == 10 or in_union:
        return record(depth)
    branches = {kind(s).replace("bytes", "string"): s for s in (schema(depth + 1, True) for _ in range(rng.choice([1, 1, 3])))}
    return union(["null", *branches.values()])


def union(branches):
    """Shuffles branches, but keeps numbers from narrow to wide.

    fastavro reads a value as the first branch that it can be promoted to, while Java and Go prefer
    its own type. For the same reason no union has both string and bytes.
    """
    width = {"int": 1, "long": 2, "float": 3, "double": 4}
    shuffled = rng.sample(branches, len(branches))
    numbers = iter(sorted((b for b in branches if kind(b) in width), key=lambda b: width[kind(b)]))
    return [next(numbers) if kind(b) in width else b for b in shuffled]


def value(s, records, depth=0):
    """Returns a value as it is on the wire, with each union's branch named."""
    k, logical = kind(s), isinstance(s, dict) and s.get("logicalType")
    if k == "union":
        branch = "null" if depth > 4 else rng.choice(s)
        return branch_name(branch), value(branch, records, depth)
    if k == "record":
        records[branch_name(s)] = s
        return {f["name"]: value(f["type"], records, depth + 1) for f in s["fields"]}
    if k in records:
        return value(records[k], records, depth)
    if logical == "decimal":
        n = rng.choice([0, -1, 128, rng.randrange(-10**11, 10**11)])
        return n.to_bytes(s.get("size", n.bit_length() // 8 + 1), "big", signed=True)
    if logical == "uuid":
        return str(uuid.UUID(int=rng.getrandbits(128)))
    if logical:
        return rng.randrange(0 if logical.startswith("time-") else -20000, {"date": 40000, "time-millis": 86400000, "time-micros": 86400000000}.get(logical, 2 * 10**12))
    size = rng.randrange(3)
    return {
        "null": lambda: None,
        "boolean": lambda: rng.random() < 0.5,
        "int": lambda: rng.choice([0, -1, 2**31 - 1, -(2**31), rng.randrange(1000)]),
        "long": lambda: rng.choice([0, 2**63 - 1, -(2**63), 2**53 + 1, rng.randrange(1000)]),
        "float": lambda: struct.unpack("f", struct.pack("f", rng.uniform(-1e6, 1e6)))[0],
        "double": lambda: rng.uniform(-1e18, 1e18),
        "string": lambda: rng.choice(["", "o-1", "订单 😀"]),
        "bytes": lambda: rng.randbytes(size),
        "fixed": lambda: rng.randbytes(s["size"]),
        "enum": lambda: rng.choice(s["symbols"]),
        "array": lambda: [value(s["items"], records, depth + 1) for _ in range(size)],
        "map": lambda: {f"键{i}": value(s["values"], records, depth + 1) for i in range(size)},
    }[k]()


def branch_name(s):
    return s["namespace"] + "." + s["name"] if kind(s) == "record" else s.get("fullname", kind(s)) if isinstance(s, dict) else s


def qualify(s, namespace=""):
    """Notes the full name of each enum and fixed."""
    if isinstance(s, list):
        for branch in s:
            qualify(branch, namespace)
    elif isinstance(s, dict):
        if s["type"] in ("enum", "fixed"):
            s["fullname"] = f"{namespace}.{s['name']}"
        for inner in [f["type"] for f in s.get("fields", [])] + [s[key] for key in ("items", "values") if key in s]:
            qualify(inner, s.get("namespace", namespace))


def evolve(s, risks, in_union=False):
    """Returns a reader's version of s. It adds to risks each change that a reader may refuse."""
    k, change, risky = kind(s), rng.random() < 0.3, rng.random() < 0.04
    if k == "union":
        s = union([evolve(branch, risks, True) for branch in s])
        if risky and not any(isinstance(b, str) and "." in b for b in s):
            risks.append("a branch was dropped")
            return s[1:]
        return s
    if k == "record":
        s["fields"] = [f | {"type": evolve(f["type"], risks)} for f in s["fields"] if rng.random() > 0.15]
        for f in s["fields"]:
            if rng.random() < 0.15:
                f["aliases"], f["name"] = [f["name"]], f["name"] + "_renamed"
        if change or not s["fields"]:
            added, default = rng.choice(DEFAULTS)
            s["fields"].append({"name": "added", "type": added, "default": default})
        if risky:
            risks.append("a field has no default")
            s["fields"].append({"name": "required", "type": "int"})
        rng.shuffle(s["fields"])
    elif k in ("array", "map"):
        key = "items" if k == "array" else "values"
        s[key] = evolve(s[key], risks)
    elif k == "enum" and change:
        s |= rng.choice([{"symbols": ["D", "C", "B", "A"]}, {"symbols": ["C", "A"], "default": "C"}])
    elif k == "enum" and risky:
        risks.append("a symbol was dropped")
        s["symbols"] = ["B", "C"]
    elif isinstance(s, dict) and s.get("logicalType") == "decimal" and change:
        s["precision"] += 2
        if rng.random() < 0.3:
            risks.append("a scale was changed")
            s["scale"] += 1
    elif isinstance(s, dict) and s.get("logicalType") in TIMES and change and not in_union:
        risks.append("a unit was changed")
        s = time_type()
    elif isinstance(s, str) and s in PROMOTIONS and change and not in_union:
        s = rng.choice(PROMOTIONS[s])
    return ["null", s] if not in_union and rng.random() < 0.1 else s


def plain(v):
    """Returns a value in the form that the Go test gives its own."""
    if isinstance(v, dict):
        return {key: plain(item) for key, item in v.items()}
    if isinstance(v, list):
        return [plain(item) for item in v]
    if v is None or isinstance(v, (bool, str)):
        return v
    if isinstance(v, bytes):
        return "bytes " + v.hex()
    if isinstance(v, datetime.datetime):
        return f"instant {(v - EPOCH) // datetime.timedelta(microseconds=1)}"
    if isinstance(v, datetime.date):
        return f"instant {(v - EPOCH.date()).days * 86400 * 10**6}"
    if isinstance(v, datetime.time):
        return f"duration {((v.hour * 60 + v.minute) * 60 + v.second) * 10**6 + v.microsecond}"
    return str(v) if isinstance(v, uuid.UUID) else f"number {fractions.Fraction(v)}"


for _ in range(int(sys.argv[2])):
    writer, risks, data = record(0), [], io.BytesIO()
    qualify(writer)
    reader = evolve(copy.deepcopy(writer), risks, True) if rng.random() < 0.8 else writer
    fastavro.schemaless_writer(data, writer, value(writer, {}))
    case = {"writer": json.dumps(writer), "reader": json.dumps(reader), "data": data.getvalue().hex(), "risks": risks}
    try:
        case["value"] = plain(fastavro.schemaless_reader(io.BytesIO(data.getvalue()), writer, reader))
    except fastavro.read.SchemaResolutionError:
        case["refused"] = True
    print(json.dumps(case))
