"""Model-written reviews, put together at random, and files of them."""

import csv
import json
from random import Random

GOOD = ["wonderful", "excellent", "perfect", "lovely", "superb"]
BAD = ["terrible", "useless", "broken", "awful", "flimsy"]
THINGS = {"kitchen": ["kettle", "toaster", "pan"], "garden": ["hose", "rake", "shovel"]}
FILLER = "we bought it for our home last week and use it most days with the family"
_TAGGED = """
\tThe/at shop/nn sent/vbd Mr./np Lee/np a/at kettle/nn ./.
Did/dod J./np Cole/np like/vb it/ppo ?/.
He/pps did/dod ;/. she/pps did/dod not/* !/.
We/ppss bought/vbd cups/nns ,/, etc./rb Monday/nr ,/, at/in 5/cd p.m./rb again/rb ./.
Pans/nns and/or/cc pots/nns rust/vb ./.
"""
TAGGED = 20 * _TAGGED


def made_up(count, seed=0, good_share=0.75, noise=0.0):
    """Each text is long and different. With chance `noise`, a review has no word that tells its rating."""
    random, reviews = Random(seed), []
    for number in range(count):
        good, category = random.random() < good_share, random.choice(list(THINGS))
        opinion = "here" if random.random() < noise else random.choice(GOOD if good else BAD)
        filler = " ".join(random.choices(FILLER.split(), k=14))
        reviews.append(
            {
                "product_id": f"p{random.randrange(40)}",
                "review_id": f"r{seed}-{number}",
                "title": "My review",
                "text": f"The {random.choice(THINGS[category])} is {opinion}. And {filler}.",
                "timestamp": f"2024-03-{1 + number % 28:02}",
                "rating": random.choice((4, 5) if good else (1, 2)),
                "category": category,
            }
        )
    return reviews


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def amazon_tsv(rows):
    header = "product_id review_id review_headline review_body review_date star_rating product_category"
    return "".join("\t".join(map(str, cells)) + "\n" for cells in [header.split(), *map(dict.values, rows)])


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
