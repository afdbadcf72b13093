import pytest
from kafka import KafkaConsumer, KafkaProducer

from reviewpulse.errors import UsageError
from reviewpulse.kafka import client_config
from reviewpulse.settings import Settings, load_settings


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_flags_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "reviewpulse.toml").write_text(
        'topic = "file"\nprefix = "file"\nmodel = "file"\nwindows = ["1D", "all"]\n'
        '[kafka_options]\nsasl_plain_username = "ann"\n[fields]\ntext = "body"'
    )
    monkeypatch.setenv("REVIEWPULSE_TOPIC", "variable")
    monkeypatch.setenv("REVIEWPULSE_PREFIX", "variable")
    monkeypatch.setenv("REVIEWPULSE_KAFKA_OPTIONS__SASL_PLAIN_PASSWORD", "1234")
    settings = load_settings(topic="flag", fields=["title=head"])
    assert (settings.topic, settings.prefix, settings.model) == ("flag", "variable", "file")
    assert (settings.group, settings.dead_letter_topic) == ("variable", "flag.dead-letters")
    assert settings.windows == ("1d", "all")
    assert settings.fields == {"text": "body", "title": "head"}
    assert settings.kafka_options == {"sasl_plain_username": "ann", "sasl_plain_password": "1234"}
    assert "1234" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('topik = "x"', "'topik' is wrong: there is no such setting"),
        ('prefix = "a{b}"', "only letters"),
        ('kafka = "ann:hunter2@host:9092"', "host:port"),
        ('windows = "7w"', "not a window"),
        ('[fields]\ntext = "a"\ntitle = "a.b"', "overlap"),
        ("topic = ", "Can't read the settings"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, words):
    (tmp_path / "other.toml").write_text(text)
    with pytest.raises(UsageError, match=words) as caught:
        load_settings(tmp_path / "other.toml")
    assert "hunter2" not in str(caught.value)


def test_client_options_reach_the_clients_that_know_them():
    settings = Settings(kafka_options={"session_timeout_ms": "7000", "ssl_check_hostname": "false"})
    consumer, producer = client_config(settings, KafkaConsumer), client_config(settings, KafkaProducer)
    assert (consumer["session_timeout_ms"], producer["ssl_check_hostname"]) == (7000, False)
    assert "session_timeout_ms" not in producer
    for name, words in [("isolation_level", "exact counts"), ("sesion_timeout", "no option")]:
        with pytest.raises(UsageError, match=words):
            client_config(Settings(kafka_options={name: "x"}), KafkaConsumer)
