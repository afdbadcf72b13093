"""What shops, review apps and public data sets call each field, best first."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

_PRODUCT_NAMES = """product_name product_title item_name item_title app_name business_name hotel_name
    restaurant_name book_title movie_title game_name drug_name product item app hotel restaurant
    product_handle handle product_slug"""

_NAMES = {
    "product_id": f"""product_id parent_asin asin asins product_asin product_external_id item_id sku
        product_sku product_code product_number item_number business_id app_id package_name listing_id
        hotel_id offering_id restaurant_id place_id gmap_id book_id movie_id clothing_id comment_post_id
        product_handle handle product_slug {_PRODUCT_NAMES}""",
    "review_id": """review_id reviews_id review_uuid comment_id feedback_id recommendation_id id uuid
        unique_id uniq_id""",
    "text": """review_text review_body review_content reviews_text text body content review reviews
        review_comment review_comment_message review_description review_message comment_content comment_text
        comment_body comment comments customer_review user_review verified_reviews translated_review
        full_review customer_feedback feedback_text feedback message sentence""",
    "title": """review_title review_headline review_summary reviews_title review_header review_heading
        review_comment_title title headline summary subject heading""",
    "timestamp": """timestamp unix_review_time review_timestamp review_submit_millis_since_epoch
        review_submit_date_and_time review_creation_date review_created_at review_created review_date
        reviews_date created_at created_date date_created creation_date created_on created timestamp_created
        submitted_at submission_time submission_date date_submitted comment_date_gmt comment_date posted_at
        date_posted posted_on posted_date reviewed_at reviewed_on date_of_review published_at published_date
        date_published date_time date review_time time at updated_at updated""",
    "rating": """rating star_rating stars review_rating reviews_rating review_score review_stars overall
        overall_rating rating_overall ratings_overall user_rating customer_rating rating_value score star
        ratings rate""",
    "label": "label sentiment polarity",
    "category": "category product_category main_category primary_categories product_type department_name",
    "product_name": _PRODUCT_NAMES,
    "deleted": "deleted",
    "author": """reviewer_id user_id customer_id author_id reviewer_email author_email customer_email
        user_email comment_author_email email reviewer_name author_name customer_name user_name
        reviews_username reviewer_display_name display_name reviewer_nickname nickname profile_name
        comment_author reviewer author customer user""",
}

_STATUS_NAMES = (
    "review_status status state curated moderation_status moderation approval_status comment_approved"
)
SHOWN_NAMES = "published is_published approved is_approved comment_approved visible is_visible"
HIDDEN_NAMES = "spam is_spam hidden is_hidden rejected is_rejected unpublished is_deleted removed"


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation: "Review ID" and "reviewId" are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def plain_names(names: str) -> list[str]:
    return list(dict.fromkeys(map(plain, names.split())))


KNOWN = {
    field: plain_names(names)
    for field, names in (_NAMES | {"status": f"{_STATUS_NAMES} {SHOWN_NAMES} {HIDDEN_NAMES}"}).items()
}
_FIELD_OF = {name: field for field, names in reversed(KNOWN.items()) for name in names}


def field_of(name: str, columns: Mapping[str, str]) -> str | None:
    """The field that a column of this name could hold, going first by the user's `columns`."""
    # A column's name is short, and normalising a whole review would be slow.
    key = plain(name) if len(name) <= 200 else ""
    named = (field for field, column in columns.items() if key and plain(column) == key)
    return next(named, _FIELD_OF.get(key))


def fields_among(names: Iterable[str], columns: Mapping[str, str]) -> set[str]:
    return {field for name in names if (field := field_of(name, columns))}
