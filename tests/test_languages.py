"""Training on Chinese, which has no spaces between words. The sentences are model-written."""

import random

import pyqa

PEOPLE = ["王明", "李华", "张伟", "刘洋", "陈静", "杨帆", "赵敏", "黄磊", "周小雨", "欧阳修"]
CITIES = ["北京", "上海", "广州", "深圳", "南京", "杭州", "成都", "西安", "哈尔滨", "乌鲁木齐"]
EVENTS = ["会议", "比赛", "展览", "演出"]


def rows(count, seed):
    choose = random.Random(seed)
    for _ in range(count):
        facts = list(zip(*(choose.sample(x, 3) for x in (EVENTS, CITIES, PEOPLE)), strict=True))
        context = "".join(f"{event}在{city}举行，由{person}主持。" for event, city, person in facts)
        event, city, person = choose.choice(facts)
        question, answer = choose.choice(
            [(f"{event}在哪里举行？", city), (f"谁主持{event}？", person)]
        )
        yield {"question": question, "context": context, "answer": answer}


def test_learns_from_character_vectors(tmp_path):
    characters = sorted({c for row in rows(200, 0) for c in row["question"] + row["context"]})
    uniform = random.Random(0).uniform
    lines = (" ".join([c, *(f"{uniform(-1, 1):.2f}" for _ in range(24))]) for c in characters)
    (tmp_path / "zh.vec").write_text("\n".join(lines), encoding="utf-8")
    settings = {"vectors": tmp_path / "zh.vec", "width": 32, "batch_size": 16, "device": "cpu"}
    folder = pyqa.fit(rows(400, 0), out=tmp_path / "zh", **settings)["model"]
    assert pyqa.evaluate(rows(200, 1), folder)["exact_match"] > 90
    context = "会议在北京举行，由李华主持。比赛在西安举行，由王明主持。"
    [answer] = pyqa.load(folder).answer("会议在哪里举行？", context, always_answer=True)
    assert (answer.text, answer.start, answer.end) == ("北京", 3, 5)
