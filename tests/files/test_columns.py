"""Which columns are chosen. The headers are real layouts; the rows are made up."""

import json

import pytest

from reviewpulse.errors import UsageError
from reviewpulse.review import Review

DAY = 1741910400000
# A column's mark says what it holds. An unmarked one holds "private", which must never come out.
VALUES = {"P": "mug", "R": "r77", "X": "Lovely mug", "H": "Yes", "S": 4, "D": "2025-03-14", "N": "Blue mug"}
VALUES |= {"E": DAY // 1000, "C": 1}
LAYOUTS = {
    "Amazon US": "marketplace,customer_id,review_id:R,product_id:P,product_parent,product_title:N,"
    "star_rating:S,review_headline:H,review_body:X,review_date:D",
    "Amazon 2023": "rating:S,title:H,text:X,asin,parent_asin:P,user_id,timestamp:E",
    "McAuley": "reviewerID,asin:P,reviewerName,reviewText:X,overall:S,summary:H,unixReviewTime:E,reviewTime",
    "Fine Foods": "Id:C,ProductId:P,UserId,ProfileName,Score:S,Time:E,Summary:H,Text:X",
    "Judge.me": "title:H,body:X,rating:S,review_date:D,source,curated,reviewer_name,reviewer_email,"
    "product_id:P,product_handle:N,reply",
    "Shopify": "product_handle:P,state,rating:S,title:H,author,email,location,body:X,reply,"
    "created_at:D,replied_at",
    "Yotpo": "Review ID:R,Review Creation Date:D,Review Status,Review Score:S,Review Title:H,"
    "Review Content:X,Product ID:P,Product Title:N,Reviewer Display Name,Comment Content",
    "Yelp": "review_id:R,user_id,business_id:P,stars:S,useful,text:X,date:D",
    "Google Play": "reviewId:R,userName,content:X,score:S,at:D,replyContent,repliedAt,appId:P",
    "App Store": "date:D,review:X,rating:S,isEdited,userName,title:H,app_id:P,app_name:N",
    "Datafiniti": "id:C,name:N,asins:P,dateAdded,reviews.date:D,reviews.rating:S,reviews.text:X,"
    "reviews.title:H,reviews.username",
    "Clothing": "Unnamed:C,Clothing ID:P,Age,Title:H,Review Text:X,Rating:S",
    "a form": "Name,Email,Address,Product:P,Comments:X,Date:D,Time",
}


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_known_layouts_need_no_flags(read, layout, as_json):
    marks = dict(column.partition(":")[::2] for column in LAYOUTS[layout].split(","))
    row = {name: VALUES.get(mark, "private") for name, mark in marks.items()}
    content = json.dumps(row) if as_json else f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"
    [review] = read(content, "export")

    has = set(marks.values())
    assert review == Review(
        "mug",
        "r77" if "R" in has else review.review_id,
        "Lovely mug",
        "Yes" if "H" in has else "",
        DAY if has & {"D", "E"} else None,
        4 if "S" in has else None,
        product_name="Blue mug" if "N" in has else None,
    )
    assert "private" not in repr(review)


def test_it_says_which_columns_it_chose(read, capsys):
    read("Weekly export\nId,SKU,Comments,Stars,Date\n1,a,Good,5,14/03/2025\n2,a,Bad,1,01/03/2025\n")
    assert capsys.readouterr().err.endswith(
        "reviews.csv: product_id=SKU, text=Comments, timestamp=Date, rating=Stars; Id is a row counter; "
        "review ids are derived; dates start with the day; header on line 2.\n"
    )


def test_unknown_columns_are_listed_with_the_flag(read):
    content = "Artikel,Meinung,Sterne\nmug,Lovely,5\n"
    with pytest.raises(UsageError, match=r"columns are 'Artikel', 'Meinung', 'Sterne'.*--column text=NAME"):
        read(content)
    with pytest.raises(UsageError, match=r"--column product_id=NAME.*--product ID"):
        read(content, columns={"text": "Meinung"})
    with pytest.raises(UsageError, match="no column 'Text'"):
        read(content, columns={"text": "Text"})
    with pytest.raises(UsageError, match="knows no field 'body'"):
        read(content, columns={"body": "Meinung"})
    [review] = read(content, columns={"text": "meinung", "product_id": "Artikel", "rating": "Sterne"})
    assert (review.product_id, review.text, review.rating) == ("mug", "Lovely", 5)


def test_a_title_does_not_stand_in_for_text_in_an_unknown_column(read):
    with pytest.raises(UsageError, match="--column text=NAME"):
        read("product_id,review_id,title,Meinung\np,r,Gut,Sehr gut\n")


def test_the_product_flag_fills_only_gaps(read):
    assert [row.product_id for row in read("sku,text\na,Good\n,Bad\n", product="shop")] == ["a", "shop"]
    assert read("text\nGood\n", product="shop")[0].product_id == "shop"


def test_an_empty_column_gives_way(read):
    assert read("product_id,product_handle,body\n,blue-mug,Good\n")[0].product_id == "blue-mug"


def test_scoring_needs_no_ids(read):
    assert read("text,label\nGood,POS\nBad,negative\nSo so,neu\n", need_ids=False) == [
        Review("", "", "Good", rating=5),
        Review("", "", "Bad", rating=1),
        Review("", "", "So so"),
    ]


def test_labels_of_zero_and_one(read):
    assert [row.rating for row in read("text,label\nGood,1\nBad,0\n", need_ids=False)] == [5, 1]


@pytest.mark.parametrize("scale", [[10, 8, 5], [1, 0, 1], [1, -1, 1]])
def test_other_scales_are_not_taken_for_stars(read, scale):
    rows = read("text,score\n" + "".join(f"Words,{number}\n" for number in scale), need_ids=False)
    assert [row.rating for row in rows] == [None] * 3


def test_any_column_can_be_the_category(read):
    [review] = read('{"text": "Good", "stars": 5}', need_ids=False, columns={"category": "stars"})
    assert (review.category, review.rating) == ("5", 5)


@pytest.mark.parametrize(
    ("column", "kept", "withdrawn"),
    [
        ("curated", "ok", "spam"),
        ("state", "published", "unpublished"),
        ("state", "Ohio", "Spam"),
        ("Review Status", "", "Rejected"),
        ("published", "TRUE", "FALSE"),
        ("is_spam", "0", "1"),
        ("deleted", "no", "yes"),
    ],
)
def test_withdrawn_rows_are_deletions_of_the_same_review(read, column, kept, withdrawn):
    [before] = read(f"product,text,{column}\np,Buy pills,{kept}\n")
    [after] = read(f"product,text,{column}\np,Buy pills,{withdrawn}\n")
    assert not before.deleted
    assert after == Review("p", before.review_id, deleted=True)


def test_a_column_can_be_switched_off(read):
    assert not read("product,text,status\np,Good,pending\n", columns={"status": ""})[0].deleted


def test_a_bad_row_keeps_its_review_but_not_its_reviewer(read):
    [bad] = read("product,email,phone,text,date\np,ann@example.com,555,Good,soon\n")
    assert json.loads(bad.raw) == {"product": "p", "text": "Good", "date": "soon"}
