"""The tools of a made-up shop. Their results are bulky, and the same on every run."""

from __future__ import annotations

import json
from random import Random

from langchain_core.tools import BaseTool, tool

_GOODS = ["kettle", "grinder", "desk lamp", "teapot", "toaster", "scale", "blender", "mug set"]
_FINISHES = ["steel", "matte black", "white", "copper", "sage green"]
_DEPOTS = ["Leeds", "Derby", "Bristol", "Carlisle", "Norwich"]
_ADVICE = [
    "Unplug the appliance and let it cool before you clean it.",
    "Use a soft cloth, as scouring pads will mark the finish.",
    "Hard water leaves scale, which slows heating and dulls the taste.",
    "Keep the packaging until you are sure that you will keep the item.",
    "Our workshop can replace seals, lids and cables for a small charge.",
    "Store it somewhere dry, with the lid open so that air can move.",
]
_FINE_PRINT = {
    "warranty": "To extend the warranty to five years, register with form WX-2210.",
    "descaling": "For descaling, use only citric tablets, sold as SKU-30118.",
    "recycling": "For recycling, the courier takes your old appliance if you quote TAKEBACK-15.",
}


@tool
def list_orders(email: str) -> str:
    """List a customer's orders, newest first."""
    random = Random(email)
    orders = [
        {"order_id": "#W4820317", "item": "espresso machine", "total": "$249.90", "status": "done"},
        {"order_id": "#W4820955", "item": "desk lamp", "total": "$64.00", "status": "in transit"},
    ]
    for _ in range(22):
        order_id, total = f"#W{random.randrange(10**6, 4 * 10**6)}", random.randrange(9, 180)
        item = random.choice(_GOODS)
        orders.append({"order_id": order_id, "item": item, "total": f"${total}", "status": "done"})
    return json.dumps({"customer_id": "C-90412", "orders": orders}, indent=2)


@tool
def request_refund(order_id: str, reason: str) -> str:
    """Open a refund for an order."""
    return json.dumps({"refund_id": "RF-77310", "order_id": order_id, "status": "pending"})


@tool
def payment_log(customer_id: str) -> str:
    """Read the payment gateway's log for a customer."""
    lines = [
        f"09:{second // 60:02}:{second % 60:02} INFO gateway poll ok, queue depth {second % 7}"
        for second in range(0, 900, 6)
    ]
    lines[83] = f"09:08:18 ERROR payout to {customer_id} declined with code PAY-40217: card expired"
    return "\n".join(lines)


@tool
def track_parcel(order_id: str) -> str:
    """Show where an order's parcel has been."""
    random = Random(order_id)
    scans = [f"day {n // 8 + 1},{random.choice(_DEPOTS)},scanned at depot" for n in range(32)]
    return "\n".join(["when,place,event", *scans, "day 5,Leeds,on the van as parcel ZX88104462"])


@tool
def search_catalogue(query: str) -> str:
    """Search the catalogue, best match first."""
    return json.dumps([_product(query, rank) for rank in range(20)], indent=2)


@tool
def read_help(topic: str) -> str:
    """Read the help page on a topic."""
    random = Random(topic)
    paragraphs = [" ".join(random.sample(_ADVICE, 4)) for _ in range(12)]
    paragraphs.insert(5, _FINE_PRINT.get(topic, "Ask us if this page leaves anything open."))
    body = "".join(f'<p class="help-text">{paragraph}</p>\n' for paragraph in paragraphs)
    return f"<html><body><nav>Home | Shop | Help</nav><h1>{topic}</h1>\n{body}</body></html>"


@tool
def add_to_basket(sku: str, note: str = "") -> str:
    """Put a product in the customer's basket."""
    return json.dumps({"sku": sku, "added": True})


def sku(query: str, rank: int) -> str:
    """The SKU of a search result."""
    return f"SKU-{Random(f'{query}{rank}').randrange(40_000, 99_999)}"


def _product(query: str, rank: int) -> dict[str, object]:
    finish = _FINISHES[rank % len(_FINISHES)]
    return {
        "sku": sku(query, rank),
        "name": f"{finish} {query}, series {rank // len(_FINISHES) + 1}",
        "price": f"${Random(f'{rank}{query}').randrange(20, 140)}.50",
        "in_stock": rank % 6 != 5,
    }


TOOLS: list[BaseTool] = [
    list_orders,
    request_refund,
    payment_log,
    track_parcel,
    search_catalogue,
    read_help,
    add_to_basket,
]
