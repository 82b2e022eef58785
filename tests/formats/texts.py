"""Texts for holding us against other programs. They are not the sample that an export tries."""

import random

PROSE = [
    "The ferry wasn't late; IT'S due at 10:45, and a ticket costs £3.20 (cash only).",
    "Ve čtvrtek ráno odjíždí přívoz dřív, protože řeka stoupá.",
    "Am Donnerstag fährt die Fähre früher, weil der Fluss über die Ufer tritt.",
    "В четверг паром уходит раньше, потому что река поднимается.",
    "गुरुवार को नाव जल्दी निकलती है, क्योंकि नदी का पानी बढ़ रहा है।",
    "วันพฤหัสบดีเรือข้ามฟากออกเร็วขึ้น เพราะน้ำในแม่น้ำสูงขึ้น",
    "木曜日は川の水が増えるので、フェリーは早めに出ます。",
    "星期四河水上涨，渡船提前开出。",
    'for (i = 0; i < 1024; i++) {\n\t\tprintf("%d\\n", a[i]);   /* all */\r\n}\n\n',
    "🚢🌊 👨‍✈️ 🇹🇭 ok👍🏾",
    "  one  two   three    4" + " " * 21 + "five \n\n \tsix\u00a07  ",
]
_ATOMS = [" ", " ", "  ", "\n", "\t", "\r\n", "\u00a0", "the", "ferry", "ing", "'s", "é", "Ａ"]
_ATOMS += ["1", "2345", ",", "?!", "река", "川", "น้ำ", "नदी", "☃", "<sep>"]


def mixed(number, more=()):
    draw = random.Random(0)
    return ["".join(draw.choices([*_ATOMS, *more], k=draw.randint(1, 7))) for _ in range(number)]


TEXTS = PROSE + mixed(300)
AS_ONE = "|".join(TEXTS)  # for a program that starts anew for each text
TRAINING = PROSE * 3 + ["the ferry is crossing, the ferries are waiting and nothing is moving"] * 9
