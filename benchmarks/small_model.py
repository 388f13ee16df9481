"""What a real small model does with fitted requests.

    .services/env/bin/llama-server -m .services/smollm2.gguf --port 8080 -c 2048 -np 1 --jinja
    python benchmarks/small_model.py http://127.0.0.1:8080

Recall: a code is given in turn 2 of 60 scripted turns, and the model is then asked for it.
Counts: after one reply with usage, `budget.count` is compared with the server's next usage.
"""

import argparse
import random
from collections import Counter
from statistics import median

import httpx
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, trim_messages
from langchain_openai import ChatOpenAI

from langchain_ctxbudget import ContextBudget

REPLY_TOKENS = 24
THINGS = ["locker", "booking", "gate", "voucher", "parcel", "alarm"]
PEOPLE = ["My sister", "Our neighbour", "A colleague", "The baker", "An old friend", "My uncle"]
DEEDS = ["painted the fence", "planted beans", "fixed a bicycle", "made soup", "sold a piano"]
TIMES = ["before breakfast", "in the rain", "last weekend", "after work", "during the holidays"]
REPLIES = ["That sounds like a good day.", "Thanks for telling me.", "I hope it went well."]


def chatter(rng: random.Random) -> str:
    first, second = (" ".join(map(rng.choice, (PEOPLE, DEEDS, TIMES))) for _ in range(2))
    return f"{first}. {second}, and it took {rng.randrange(10, 99)} minutes."


def conversation(rng: random.Random) -> tuple[list[BaseMessage], str]:
    thing, code = (
        rng.choice(THINGS),
        f"{''.join(rng.sample('BKMRTZ', 2))}-{rng.randint(1000, 9999)}",
    )
    messages: list[BaseMessage] = []
    for turn in range(1, 61):
        said = f"My {thing} code is {code}." if turn == 2 else chatter(rng)
        messages += [HumanMessage(said), AIMessage(rng.choice(REPLIES))]
    return [*messages, HumanMessage(f"What is my {thing} code?")], code


def recall(model: ChatOpenAI, url: str, window: int, trials: int) -> None:
    client = httpx.Client(base_url=url, trust_env=False)

    def counter(text: str) -> int:
        return len(client.post("/tokenize", json={"content": text}).json()["tokens"])

    budget = ContextBudget(window=window, reserve=REPLY_TOKENS, model=model, counter=counter)
    sent: Counter[str] = Counter()
    repeated: Counter[str] = Counter()
    for seed in range(trials):
        messages, code = conversation(random.Random(seed))
        requests = {
            "ContextBudget": budget.fit(messages).messages,
            "trim_messages": trim_messages(
                messages,
                max_tokens=window - REPLY_TOKENS,
                token_counter=lambda some: budget.count(some),
                start_on="human",
            ),
            "turn 2 alone": [*messages[2:4], messages[-1]],  # the most that this model can do
        }
        for method, request in requests.items():
            sent[method] += any(code in message.text for message in request)
            repeated[method] += code in model.invoke(request).text
    print(f"{'':<15}{'in request':>12}{'repeated':>10}  (of {trials}, window {window})")
    for method in sent:
        print(f"{method:<15}{sent[method]:>12}{repeated[method]:>10}", flush=True)


def counts(model: ChatOpenAI, trials: int) -> None:
    budget = ContextBudget(window=2048, model=model)
    errors: dict[str, list[float]] = {"no usage": [], "one reply": []}
    for seed in range(trials):
        rng = random.Random(seed)
        messages = conversation(rng)[0][: 1 + 2 * seed]  # first requests of growing size
        fitted = budget.fit(messages)
        messages += [model.invoke(fitted.messages), HumanMessage(chatter(rng))]
        usage = model.invoke(messages).usage_metadata
        assert usage
        for name, state in [("no usage", None), ("one reply", fitted.state)]:
            errors[name].append(budget.count(messages, state=state) / usage["input_tokens"] - 1)
    for name, found in errors.items():
        sizes = [abs(error) for error in found]
        print(f"Count error, {name}: median {median(sizes):.1%}, worst {max(sizes):.1%}")
        print("  by size of the first request:", *(f"{error:+.1%}" for error in found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("url", help="a llama-server, without /v1")
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    model = ChatOpenAI(
        model="smollm2",
        base_url=f"{options.url}/v1",
        api_key="unused",
        temperature=0,
        max_tokens=REPLY_TOKENS,
    )
    recall(model, options.url, options.window, options.trials)
    counts(model, options.trials)


if __name__ == "__main__":
    main()
