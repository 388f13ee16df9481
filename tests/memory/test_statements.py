"""A stored fact stands on its own and says one thing, and changing it loses no other."""

import random

import pytest
from langchain_core.messages import AIMessage

from langchain_ctxbudget import Memory
from tests.memory.doubles import calling, claim, claiming
from tests.memory.test_tools import ADA, run


def learn(memory, messages, *claims):
    """All of Ada's facts, once an extractor has made `claims`."""
    memory.extractor = Memory(":memory:", extractor=claiming(*claims)).extractor
    memory.learn("ada", messages)
    return sorted(fact.text for fact in memory.list("ada"))


def learned(messages, *claims):
    return learn(Memory(":memory:"), messages, *claims)


@pytest.mark.parametrize(
    ("earlier", "said", "restated"),
    [
        (
            "I ordered a red lamp.",
            "That one is for my aunt.",
            "The red lamp is for the user's aunt",
        ),
        ("I have a dog, Rex.", "He can't eat chicken.", "The user's dog Rex cannot eat chicken"),
        ("My sister is Mia.", "She is twelve.", "The user's sister Mia is 12"),
        ("The tax return is late.", "It's due on 14 March.", "The tax return is due on March 14"),
        ("The tax return is late.", "The deadline is Friday.", "The tax return deadline is Friday"),
        ("I bought a kayak.", "I keep it at my mum's.", "The user keeps the kayak at their mum's"),
        ("Harbour Hotel or Linden Hotel?", "The second one.", "The user chose the Linden Hotel"),
        ("I saw order A-1207.", "It arrived broken.", "Order A-1207 arrived broken"),
        ("我上周买了蓝色茶壶。", "那个是给我妈妈的。", "蓝色茶壶是给用户妈妈的"),
        ("我女儿叫小雨。", "她对花生过敏。", "用户的女儿小雨对花生过敏"),
        ("我在准备驾照考试。", "下周五考。", "驾照考试下周五考"),
    ],
)
def test_a_restatement_may_name_what_is_meant(earlier, said, restated):
    assert learned([earlier, AIMessage("I see."), said], claim(said, restated)) == [restated]


@pytest.mark.parametrize(
    ("earlier", "said", "restated", "stored"),
    [
        ("I ordered a teapot.", "It comes Friday.", "The teapot comes Monday", " (re: teapot)"),
        ("I ordered a teapot.", "It costs $40.", "The teapot costs $45", " (re: teapot)"),
        ("Mia is here.", "She can't swim.", "Mia can swim", " (re: Mia)"),
        ("Mia is here.", "She is vegan.", "The user is vegan", " (re: Mia is here.)"),
        ("Mia is here.", "She is vegan.", "Zoe is vegan", " (re: Mia is here.)"),
        ("Mia is here.", "She is vegan.", "She is vegan.", " (re: Mia is here.)"),
        ("I have two cats.", "Both are deaf.", "Both are deaf.", " (re: I have two cats.)"),
        ("我買了茶壺。", "這個是給媽媽的。", "這個是給媽媽的。", " (re: 我買了茶壺。)"),
        ("我买了茶壶。", "它是给妈妈的。", "茶壶是给爸爸的", " (re: 茶壶)"),
        ("My sister is here.", "I am vegan.", "The user's sister is vegan", ""),
        ("Crab is nice.", "I am allergic to nuts.", "Is allergic to nuts and crab", ""),
        ("Hello.", "No calls before 10.", "No calls after 10", ""),
        ("Hello.", "If it rains, I take the bus.", "The user takes the bus", ""),
        ("Hello.", "I don't eat pork and beef.", "The user eats beef", ""),
        ("Hello.", "My son is tall and breeds ants.", "The user breeds ants", ""),
        ("Hello.", "I have a dog and he is diabetic.", "The user is diabetic", ""),
        ("我订了咖啡机。", "是给我爸爸的。", "咖啡机是给用户父亲的", " (re: 咖啡机)"),
        ("你好。", "我有一个女儿，对花生过敏。", "用户对花生过敏", ""),
    ],
)
def test_what_is_not_borne_out_gives_way_to_the_users_words(earlier, said, restated, stored):
    assert learned([earlier, said], claim(said, restated)) == [said + stored]


@pytest.mark.parametrize(
    ("said", "facts"),
    [
        ("I live in Leeds and I'm vegan.", ["I live in Leeds", "I'm vegan."]),
        ("I'm vegan, and work as a nurse.", ["I work as a nurse.", "I'm vegan"]),
        ("My son is six and has asthma.", ["My son has asthma.", "My son is six"]),
        ("I rent a flat and milk makes me ill.", ["I rent a flat", "milk makes me ill."]),
        ("I like tea. I own a van.", ["I like tea.", "I own a van."]),
        ("我住在杭州，对花生过敏。", ["我住在杭州", "我对花生过敏。"]),
        ("我是老师，我女儿五岁。", ["我女儿五岁。", "我是老师"]),
        ("I'm vegan, what can I eat?", ["I'm vegan"]),
        ("我对花生过敏，能吃什么", ["我对花生过敏"]),
    ],
)
def test_a_fact_says_one_thing(said, facts):
    assert learned([said], claim(said)) == facts


def test_a_restatement_may_take_one_part_of_a_sentence():
    said, parts = "I live in Leeds and breed alpacas.", ["Breeds alpacas", "Lives in Leeds"]
    assert learned([said], *(claim(said, part) for part in parts)) == parts


@pytest.mark.parametrize(
    "said",
    [
        "My wife and I live in Leeds.",
        "I want to move to York and work as a nurse.",
        "I don't smoke and drink wine.",
        "I like coffee but I never drink it late.",
        "When I travel, I prefer trains.",
        "What I need is a quiet room.",
        "Will is my brother.",
        "I live with my mum, who has dementia.",
        "我时不时头疼。",
        "Do not call me at work.",
        "Have a nurse call me on Mondays.",
        "Can you remember that I'm vegan?",
        "I always forget my umbrella.",
        "Don't forget my locker is 12.",
        "I tend to forget names.",
        "我养了一只猫，叫咪咪。",
        "如果下雨，我就坐地铁。",
        "我什么都吃。",
        "我有几个孩子在上学。",
        "我忘记带钥匙了。",
        "我把钥匙忘了。",
        "忘了说，我吃素。",
        "我总是忘掉吃药。",
        "别忘了我吃素。",
        "I tend to, well, forget my pills at night.",
        "Forget-me-nots are my favourite flower.",
        "我奶奶老了，忘记我的名字了。",
        "我啥都吃。",
        "我在学如何做饭。",
        "Remind me when my order ships.",
        "请记住我什么都吃。",
        "Remember my locker is 12.",
        "该订单还是没发货",
        "我应该下周还是在北京",
    ],
)
def test_a_statement_is_kept_whole(said):
    assert learned([said], claim(said)) == [said]


@pytest.mark.parametrize(
    "said",
    [
        "am I allergic to nuts",
        "hi, do you know if I take statins",
        "what is my blood type",
        "Is ibuprofen safe for me",
        "can dogs eat grapes",
        "how many tablets do I take",
        "I wonder whether I am allergic to nuts.",
        "Do you remember that I am vegan?",
        "Remember when I lived in Leeds?",
        "I'm allergic to nuts, right?",
        "I'm allergic to nuts, aren't I",
        "If I am allergic to nuts, what can I eat?",
        "Nuts are safe for me?!",
        "我对青霉素过敏吗",
        "你记得我对青霉素过敏吗？",
        "我是不是对青霉素过敏",
        "我的血型是什么",
        "我能不能吃海鲜。",
        "我住在哪里",
        "你知道我都对什么过敏",
        "我对花生过敏，对吗",
        "Please forget my address.",
        "Could you forget that I live in Leeds",
        "I want you to forget my address.",
        "请忘记我的地址。",
        "把我住在杭州这件事忘了吧",
        "忘掉我对花生过敏",
        "do u know if im allergic to nuts",
        "Any chance I'm allergic to latex",
        "I asked you whether I was vegan",
        "Remind me when my dentist appointment is",
        "I wonder what my blood type is",
        "Remember my blood type?",
        "我对青霉素过敏不",
        "我的血型是啥",
        "我如何申请退款",
        "我家孩子多大了",
        "我有几个孩子",
        "我對什麼過敏",
        "你能记住我对什么过敏吗？",
        "Είμαι αλλεργικός;",
        "I often travel, so please forget my address.",
        "Please delete my address from your records.",
        "Stop remembering that I am vegan.",
        "Erase what I said about my salary.",
        "删除关于我过敏的记忆。",
        "不要再记着我的住址了。",
        "請忘記我的地址。",
        "我该吃素还是吃肉",
        "我对花生过敏对吧",
    ],
)
def test_questions_and_orders_to_forget_are_no_facts(said):
    assert learned([said], claim(said)) == []


@pytest.mark.parametrize(
    ("old", "news", "left"),
    [
        (
            "I live in Leeds and I'm allergic to nuts.",
            "I moved to York.",
            ["I'm allergic to nuts."],
        ),
        ("Is allergic to nuts and lives in Leeds", "I live in York now.", ["Is allergic to nuts"]),
        ("The user drives a Golf, has two cats", "I drive a Kia now.", ["The user has two cats"]),
        ("I'm a nurse and my phone is 5550", "My phone is now 5551.", ["I'm a nurse"]),
        ("我住在北京，对花生过敏。", "我搬到上海了。", ["我对花生过敏。"]),
        ("我住在北京，女儿对花生过敏。", "我搬到上海了。", ["女儿对花生过敏。"]),
        ("我对海鲜过敏而且我在银行工作", "我跳槽到腾讯了。", ["我对海鲜过敏"]),
        ("Lives in Leeds, UK", "I moved to York.", []),
        ("Is vegetarian", "I eat fish now.", []),
        ("Is allergic to nuts and crab", "I'm no longer allergic to crab.", None),
        ("Lives in Leeds with a nut allergy", "I moved to York.", None),
        ("Likes tea and likes jazz", "I like coffee now.", None),
        ("I live in Leeds & am allergic to nuts", "I moved to York.", None),
        ("I live in Leeds (nut allergy)", "I moved to York.", None),
        ("i live in leeds despite my asthma", "I moved to York.", None),
        ("I can't eat nuts or shellfish.", "I can eat nuts now.", None),
        ("我住杭州花生过敏", "我搬到上海了。", None),
        ("我住杭州吃素", "我搬到上海了。", None),
        ("i live in leeds im vegan", "I moved to York.", None),
        ("I'm diabetic.", "I moved to York.", None),
        ("我对花生过敏。", "我搬到上海了。", None),
        ("I'm allergic to peanuts.", "I'm also allergic to shellfish.", None),
        ("I'm allergic to peanuts.", "I'm now allergic to shellfish too.", None),
        ("我对花生过敏。", "我对海鲜也过敏。", None),
        ("I live in Leeds.", "My sister moved to York.", None),
        ("我女儿对花生过敏。", "我儿子对花生不过敏。", None),
        ("My sister lives in Leeds.", "My sister moved to York.", []),
        ("我姐姐住在杭州。", "我姐姐搬到上海了。", []),
        ("I live in Leeds.", "I moved the meeting to Friday.", None),
        ("I live in Leeds.", "My email address is now ada@b.example", None),
        ("I work at Acme.", "I work out on Mondays now.", None),
        ("I work at Acme.", "My printer works again.", None),
        ("I'm diabetic.", "I moved the meeting to Friday.", None),
        ("My email address is ada@a.example", "I moved to York.", None),
        ("我住在杭州。", "我把会议搬到周五了。", None),
        ("我住在杭州。", "我的邮箱地址改成 ada@b.example 了。", None),
        ("我住在杭州。", "我现在记不住密码。", None),
        ("我住在杭州。", "我住院了。", None),
        ("The meeting is on Monday.", "I moved the meeting to Friday.", []),
        ("My email address is ada@a.example", "My email address is now ada@b.example", []),
        ("I live in Leeds.", "I've moved back to York.", []),
        ("I live in Leeds.", "I moved last week to York.", []),
        ("I live in Leeds.", "My new address is 4 Mill Lane.", []),
        ("I work at Acme.", "I joined Globex.", []),
        ("I live in Leeds.", "We moved across the country to York.", []),
        ("I live in Leeds.", "I moved my family to York.", []),
        ("I live in Leeds.", "I'm in York now.", []),
        ("I'm London-based.", "I moved to York.", []),
        ("I work at Acme.", "I joined the BBC.", []),
        ("I work as a nurse.", "I'm a teacher now.", []),
        ("我在阿里巴巴工作", "我现在在腾讯。", []),
        ("我住在杭州。", "我不住那里了。", []),
        ("我住在杭州。", "我把房子卖了搬到上海了。", []),
        ("我住在杭州。", "我把房子卖掉搬到上海了。", []),
        ("我住在杭州。", "我把家搬到上海了。", []),
        ("我住杭州 对花生过敏", "我搬到上海了。", None),
        ("我是住在杭州的糖尿病患者", "我搬到上海了。", None),
        ("我对花生跟虾过敏", "我现在对虾不过敏了。", None),
        ("Ich wohne in Berlin und habe eine Nussallergie.", "Ich wohne jetzt in Bonn.", None),
        ("Vivo en Madrid y soy alérgica al maní.", "Ahora vivo en Lima.", None),
        ("Я живу в Москве и у меня аллергия на орехи.", "Я живу в Казани.", None),
        ("東京に住んでいてピーナッツアレルギーがあります。", "大阪に住んでいます。", None),
        ("서울에 살고 땅콩 알레르기가 있어요.", "부산에 살고 있어요.", None),
        ("Ich wohne in Berlin.", "Ich wohne jetzt in Bonn.", []),
        ("東京に住んでいます。", "大阪に住んでいます。", []),
        ("The user lives at 12 High Street, Leeds", "I moved to York.", []),
        ("Drives a red Golf", "I drive a Kia now.", []),
        ("Prefers dark roast coffee", "I prefer tea now.", []),
        ("My lesson is on Friday at 3pm", "My lesson is now on Monday at 4pm.", []),
        ("My email is ada.lovelace@engines.example", "My email is now ada@b.example", []),
        ("用户住在北京市朝阳区", "我搬到上海了。", []),
        ("我在阿里巴巴工作", "我跳槽到腾讯了。", []),
        ("我喜欢喝咖啡", "我现在喜欢喝茶。", []),
        ("我用的是华为手机", "我换成小米手机了。", []),
        ("我的手机号是13800138000", "我的手机号换成13900139000了。", []),
    ],
)
def test_a_change_to_a_fact_of_two_parts_leaves_the_other(old, news, left):
    memory = Memory(":memory:")
    memory.remember("ada", old)
    facts = learn(memory, [news], claim(news, replaces=old))
    assert facts == sorted([news, *([old] if left is None else left)])


def test_news_of_another_kind_does_not_replace_a_constraint():
    memory, allergy, news = Memory(":memory:"), "Is allergic to nuts", "I moved to York."
    memory.remember("ada", allergy, kind="constraint")
    assert allergy in learn(memory, [news], claim(news, kind="entity", replaces=allergy))


def test_the_forget_tool_takes_one_part_of_a_fact():
    memory = Memory(":memory:", tools=True)
    whole = memory.remember("ada", "Lives in Leeds and is allergic to nuts")
    assert run(memory, ["Forget it"], calling("forget", text="Leeds"), config=ADA) == "Forgotten."
    [rest] = memory.list("ada", superseded=True)
    assert (rest.text, rest.time) == ("is allergic to nuts", whole.time)


ENGLISH = ["I live in {}", "I'm allergic to {}", "I drive a {}", "my dog is {}", "I breed {}"]
CHINESE = ["我住在{}", "我对{}过敏", "我开一辆{}", "我的狗叫{}", "我收藏{}"]


@pytest.mark.parametrize("seed", range(60))
def test_changing_one_fact_never_loses_another(seed):
    chance, memory = random.Random(seed), Memory(":memory:")
    forms, joints = chance.choice(
        [(ENGLISH, [" and ", ", ", "; ", ". ", ", but ", " while "]), (CHINESE, "，。；、")]
    )
    fresh = (f"v{number}x" for number in range(100, 999))
    true = {form: next(fresh) for form in chance.sample(forms, chance.randint(2, 5))}
    parts = [form.format(value) for form, value in true.items()]
    said = parts[0] + "".join(chance.choice(joints) + part for part in parts[1:])
    if chance.random() < 0.5:
        memory.remember("ada", said)  # as an earlier release stored it
    else:
        learn(memory, [said], *(claim(chance.choice([said, part]), part) for part in parts))

    for form in chance.choices(list(true), k=4):
        old = next(fact.text for fact in memory.list("ada") if true[form] in fact.text)
        true[form] = next(fresh)
        news = form.format(true[form])
        facts = " ".join(learn(memory, [news], claim(news, replaces=chance.choice([old, said]))))
        assert all(value in facts for value in true.values()), (said, news, facts)
