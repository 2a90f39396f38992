import hashlib
import json

import pytest

from annotate.files.mapping import Mapping
from annotate.files.paths import MISSING, flattened, value_at
from annotate.refusals import BadFile
from calibration.scorefile import read_scores
from calibration.transfer.imports.findings import ImportOptions
from tests.files.saving import json_lines, save
from tests.transfer.mapped import CRITERIA, outcome_of

EXCHANGES = "chat_id,Turn,Prompt,Reply,Rater,Manner,Care\nx,2,So?,No,ana,Rude,2\nx,1,Hi,No,ana,Dry,2\n"
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.fixture
def read(tmp_path):
    return lambda kind, content, **options: outcome_of(save(tmp_path, content), kind, **options)


@pytest.fixture
def clean(read):
    def with_no_question(*arguments, **options):
        found = read(*arguments, **options)
        assert (found.asked, found.problems) == ({}, [])
        return found

    return with_no_question


def answers(found):
    return [rating[:5] for rating in found.ratings]


def texts(found):
    return [[message["content"] for message in each.messages] for each in found.conversations]


def test_a_path_enters_nested_values_literals_in_cells_and_keys_with_dots():
    fields = {"a.b": {"c": '{"d": [1, "{\'e\': None}"]}'}}
    assert [value_at(fields, f"a.b.c.d.{end}") for end in ("0", "-1.e", "2")] == [1, None, MISSING]
    assert list(flattened(fields)) == ["a.b", "a.b.c", "a.b.c.d", "a.b.c.d.0"]


def test_a_mapping_survives_saving_and_a_later_one_overrules_it():
    saved = Mapping(columns=["id=A", "rating=B", "score=C"], values={"x": "1"}, turns="replies")
    assert Mapping(**json.loads(saved.model_dump_json())) == saved
    both = saved.updated(Mapping(columns=["id=D", "ignore=B"], values=["X=2"]))
    assert (both.columns, both.value_of("x"), both.turns) == (
        (("score", "C"), ("id", "D"), ("ignore", "B")),
        "2",
        "replies",
    )


def test_an_import_of_the_first_release_is_still_known_by_its_digest():
    options = ImportOptions(rater="ana", columns={"value": "B", "id": "A"}, assistants=["Max"])
    assert options.digest("f") == hashlib.sha256(b'["f", "ana", "", "", "", [["id", "A"], ["value", "B"]]]').hexdigest()
    assert ImportOptions(mapping=Mapping(turns="replies")).digest("f") != ImportOptions().digest("f")


@pytest.mark.parametrize("kind", ["transcripts", "ratings"])
@pytest.mark.parametrize("turns", [None, "replies"])
def test_a_rating_beside_an_exchange_is_of_that_reply_or_once_of_the_whole(clean, kind, turns):
    found = clean(kind, EXCHANGES, turns=turns)
    assert texts(found) == [["Hi", "No", "So?", "No"]]
    assert sorted(answers(found)) == [
        ("x", 0, "ana", "care", "2"),
        ("x", 2, "ana", "manner", "Dry"),
        ("x", 4, "ana", "manner", "Rude"),
    ]
    assert (found.taken["Prompt"], found.taken["Manner"], found.conversations[0].metadata) == ("context", "manner", {})


@pytest.mark.parametrize(
    "content",
    [
        "chat_id,question,answer,rater,care\nx,Hi,No,ana,1\nx,Hi,No,bo,2\n",
        "chat_id,role,text,rater,care\nx,user,Hi,ana,\nx,user,Hi,bo,\nx,bot,No,ana,1\nx,bot,No,bo,2\n",
        "chat_id,prompt,reply,rater,criterion,value\nx,Hi,No,ana,care,1\nx,Hi,No,bo,care,2\n",
    ],
)
def test_what_is_repeated_for_each_rater_was_said_once(clean, content):
    found = clean("transcripts", content)
    assert (texts(found), answers(found)) == (
        [["Hi", "No"]],
        [("x", 0, "ana", "care", "1"), ("x", 0, "bo", "care", "2")],
    )


def test_what_one_rater_saw_twice_was_said_twice(clean):
    rows = "".join(
        f"x,{said},{rater},Dry\n" for rater in ("ana", "bo") for said in ("Hi,No", "A,B", "C,D", "E,F", "Hi,No")
    )
    found = clean("transcripts", f"chat_id,prompt,reply,rater,manner\n{rows}")
    assert [rating.turn for rating in found.ratings if rating.rater == "bo"] == [2, 4, 6, 8, 10]


def test_a_context_that_repeats_the_history_does_not_double_it(clean):
    rows = [{"chat_id": 1, "context": said, "response": reply} for said, reply in [(["a"], "b"), (list("abc"), "d")]]
    assert texts(clean("transcripts", json_lines(*rows))) == [list("abcd")]


def test_a_score_beside_messages_is_of_its_reply(clean):
    found = clean("scores", "chat_id,role,text,risk\nx,user,a,\nx,bot,b,0.5\nx,user,c,\nx,bot,d,\n")
    assert found.scores == [("x", 2, "risk", "", 0.5), ("x", 4, "risk", "", None)]


def test_a_judges_words_are_read_on_the_criterion_that_they_answer(clean):
    content = "id,input,output,mine,bot\nx,Hi,No,fail,FAIL\ny,Yo,Hey,pass,pass\nz,Hm,Eh,pass,\n"
    found = clean("transcripts", content, criteria=CRITERIA[2:], columns=["rating=mine", "score=bot"], rater="ana")
    assert [rating.value for rating in found.ratings] == ["fail", "pass", "pass"]
    assert [score[2:] for score in found.scores] == [("bot", "ok", 1), ("bot", "ok", 0), ("bot", "ok", None)]


def test_paths_reach_conversations_and_answers_and_columns_can_be_set_aside(clean):
    record = {"in": {"q": "Hi"}, "out": "{'a': ['No']}", "fb": {"score": 2}, "secret": 1, "id": 7, "label": "good"}
    columns = ["context=in.q", "response=out.a.0", "care=fb.score", "ignore=secret", "metadata=id", "metadata=label"]
    found = clean("transcripts", json_lines(record), columns=columns, rater="ana")
    assert (texts(found), found.ratings[0].value) == ([["Hi", "No"]], "2")
    assert found.conversations[0].metadata.keys() == {"in", "out", "id", "label"}


def test_the_metrics_of_ragas_are_scores(clean):
    found = clean("transcripts", ",user_input,response,reference,recall,cost\n0,a,b,c,1.0,0.1\n1,d,e,f,,0.2\n")
    assert [score[2:] for score in found.scores] == [("recall", "", 1), ("recall", "", None)]


@pytest.mark.parametrize(
    ("content", "mapping"),
    [
        ("id,ana,bo,topic\na,4,,x\nb,,1,y\n", {"criterion": "care"}),
        ("id,ana,bo\na,4,\nb,,1\n", {"columns": ["care=ana", "care=bo"]}),
        ("id,ana,bo\na,4,\nb,,1\n", {"columns": ["rating=ana", "rating=bo"], "criterion": "care"}),
        ("Input.x,WorkerId,AssignmentStatus,Answer.care\na,ana,Approved,4\nb,bo,Submitted,1\nb,cy,Rejected,5\n", {}),
        ("record,rater,care,rating_complete\na,,,\na,ana,4,2\nb,bo,1,2\n", {}),
        ('id,annotator,annotation_id,care\na,ana,1,[{\'rating\': 4}]\nb,bo,2,"{""choices"": [1]}"\n', {}),
        ("id,rater,How caring is it?\na,ana,4\nb,bo,1\n", {}),
        ("id,question,answer,rater,care\na,Hi,No,ana,4\nb,Yo,Eh,bo,1\n", {}),
        ("id,rater,care\na,ana,Lots\nb,bo,1\nb,cy,-1.0\n", {"values": ["care:lots=4", "-1="]}),
        ("id,rater,care,wave\na,ana,4,1\nb,bo,1,2\nb,bo,5,3\n", {"keep": ["wave=1", "wave=2"]}),
        ("id,rater,care,state\na,ana,4,\nb,bo,1,\nb,cy,5,Draft\n", {"drop": ["state=draft"]}),
    ],
)
def test_surveys_and_sheets_of_many_shapes_give_the_same_ratings(clean, content, mapping):
    assert answers(clean("ratings", content, **mapping)) == [("a", 0, "ana", "care", "4"), ("b", 0, "bo", "care", "1")]


def test_bookkeeping_columns_are_read_only_from_our_exports(clean):
    (theirs,) = clean("ratings", "id,rater,care,drawn,finished,kind\na,ana,4,random,0,email\n").ratings
    assert (theirs.drawn, theirs.finished, theirs.kind) == ("random", "yes", "rating")
    (ours,) = clean("ratings", "id,rater,criterion,value,finished,calibrater_provenance\na,ana,care,4,no,\n").ratings
    assert ours.finished == "no"
    assert clean("ratings", "id,rater,care,kind\na,ana,4,practice\n").ratings[0].kind == "practice"


@pytest.mark.parametrize(
    ("turns", "given"), [("replies", (1, 3)), ("replies-from-0", (0, 2)), ("messages-from-0", (1, 5))]
)
def test_turns_that_count_otherwise_are_asked_about_and_can_be_placed(read, clean, turns, given):
    content = "id,turn,rater,manner\n" + "".join(f"a,{turn},ana,Dry\n" for turn in given)
    assert f"(--turns {turns})" in read("ratings", content).asked["turns"]
    assert [rating.turn for rating in clean("ratings", content, turns=turns).ratings] == [2, 6]


def test_turns_that_all_land_on_replies_are_doubted_only_for_a_reason(read, clean):
    clean("ratings", "id,turn,rater,manner\na,2,ana,Dry\n")
    assert "turns" in read("ratings", "id,Reply,rater,manner\ngreets,3,ana,Dry\n", columns=["turn=Reply"]).asked
    assert "turns" in read("ratings", "id,turn,prompt,reply,rater,manner\na,2,So?,No,ana,Dry\n").asked
    many = {f"c{number}": [2, 4] for number in range(10)}
    content = "id,turn,rater,manner\n" + "".join(f"{name},2,ana,Dry\n" for name in many)
    assert "turns" in read("ratings", content, stored=many).asked
    clean("ratings", f"{content}c0,4,ana,Dry\n", stored=many)


def test_a_table_of_peoples_and_machines_rows_gives_ratings_and_scores(clean):
    content = "id,trace,source,name,value,stringValue\n1,a,EVAL,risk,0.5,\n2,a,ANNOTATION,ok,0,fail\n"
    found = clean("scores", content, metric="m")
    assert (found.scores, answers(found)) == ([("a", 0, "risk", "", 0.5)], [("a", 0, "unnamed", "ok", "fail")])


def batch_line(name, content):
    body = {"choices": [{"index": 0, "message": {"content": content}}]}
    return {"id": f"r{name}", "custom_id": name, "response": content and {"status_code": 200, "body": body}}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,Judge\na,4\nb,\n", {}),
        ("id,judge,value,error\na,Judge,4,\nb,Judge,0,TimeoutError\n", {}),
        ("id,metric,value\na,Judge,4\nb,Judge,-1\n", {"values": ["-1="]}),
        ("id,Grade\na,A\nb,?\n", {"values": ["a=4", "?="], "metric": "Judge"}),
        (json_lines(batch_line("a", '{"score": 4}'), batch_line("b", None)), {"metric": "Judge"}),
    ],
)
def test_scores_in_many_shapes_are_the_same_and_a_failure_is_unscored(clean, content, options):
    assert clean("scores", content, **options).scores == [("a", 0, "Judge", "", 4), ("b", 0, "Judge", "", None)]


PAIR = "prompt,reply"
VOICES = [{"role": name, "content": name} for name in ("Ana", "Log", "Max")]


@pytest.mark.parametrize(
    ("question", "kind", "content", "answer"),
    [
        ("same-subject", "ratings", "id,who,care\na,x,1\na,y,1\n", {"columns": ["rater=who"]}),
        ("same-subject", "scores", "id,model,score\na,x,1\na,y,0\n", {"columns": ["metric=model"]}),
        ("same-subject", "scores", "id,repeat,score\na,1,1\na,2,0\n", {"keep": ["repeat=1"]}),
        ("same-subject", "transcripts", f"chat_id,{PAIR},care\nx,a,b,1\nx,c,d,5\n", {"columns": ["ignore=care"]}),
        ("whose-answers", "scores", "id,rater,care\na,ana,1\n", {"columns": ["ignore=rater"]}),
        ("whose-answers", "scores", "id,human_score,risk\na,1,2\n", {"columns": ["score=risk"]}),
        ("whose-answers", "scores", "id,by,score\na,llm,1\nb,human,1\n", {"drop": ["by=human"]}),
        ("whose-answers", "ratings", "id,rater,care\na,gpt-4o,1\nb,ana,1\n", {"drop": ["rater=gpt-4o"]}),
        ("metric-names", "scores", "id,judge,care\na,1,1\na,2,1\n", {"columns": ["metric=judge"]}),
        ("failure-code", "scores", "id,score\na,-1\nb,3\n", {"values": ["-1="]}),
        ("failed-work", "scores", "id,score,status\na,0,error\nb,1,ok\n", {"drop": ["status=error"]}),
        ("failed-work", "scores", "id,score,error\na,1,invented a date\n", {"columns": ["ignore=error"]}),
        ("failed-work", "ratings", "id,care,channel\na,1,preview\nb,1,web\n", {"drop": ["channel=preview"]}),
        ("failed-work", "ratings", "id,care,was_cancelled\na,1,true\nb,1,\n", {"drop": ["was_cancelled=true"]}),
        ("not-a-rater", "ratings", "id,ana,mean\na,1,1\n", {"columns": ["ignore=mean"]}),
        ("dropped-answers", "ratings", "id,care,care 2\na,1,2\n", {"columns": ["ignore=care 2"]}),
        ("dropped-answers", "transcripts", f"{PAIR},risk\na,b,0.1\nc,d,0.7\n", {"columns": ["score=risk"]}),
        ("dropped-answers", "transcripts", f"{PAIR},mine\na,b,pass\n", {"columns": ["ok=mine"]}),
        ("dropped-answers", "transcripts", f"{PAIR},x,y\na,b,1,2\nc,d,4,5\n", {"columns": ["care=x", "care=y"]}),
        ("dropped-answers", "transcripts", json_lines({"messages": [CHAT[0], CHAT[1] | {"rating": 1}]}), None),
        ("dropped-answers", "transcripts", json_lines({"messages": CHAT, "ratings": {"mood": 1}}), None),
        ("word-scores", "transcripts", json_lines({"messages": CHAT, "scores": {"m": "B"}}), {"values": ["m:b=3"]}),
        ("repeated-exchange", "transcripts", f"id,{PAIR},rater,care\n1,a,b,x,1\n2,a,b,y,1\n", {"columns": ["id="]}),
        ("rival-replies", "transcripts", f"chat_id,{PAIR}\nx,a,b\nx,a,c\n", {"columns": ["id="]}),
        ("one-conversation", "transcripts", f"chat_id,user_id,{PAIR}\nx,1,a,b\nx,2,c,d\n", {"columns": ["id=user_id"]}),
        ("no-id", "transcripts", f"case,turn,{PAIR}\nx,1,a,b\nx,2,c,d\n", {"columns": ["id=case"]}),
        ("empty-id", "transcripts", f"chat_id,{PAIR}\nx,a,b\n,c,d\n", None),
        ("order", "transcripts", f"chat_id,step,{PAIR}\nx,2,a,b\nx,1,c,d\n", {"columns": ["order=step"]}),
        ("speaker", "transcripts", json_lines({"messages": VOICES}), {"speakers": ["Max=assistant", "log=ignore"]}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_asked_about_and_one_step_answers(read, clean, question, kind, content, answer):
    known = {"rater": "me", "metric": "m", "speakers": ["Max=assistant"]}
    known |= {"criterion": "care"} if question == "not-a-rater" else {}
    assert list(read(kind, content, **known).asked) == [question]
    if answer:
        clean(kind, content, **known | answer)


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (
            "transcripts",
            f"id,{PAIR},label,latency,tokens,status\n1,a,b,billing,0.2,30,passed\n2,c,d,login,0.9,4,failed\n",
        ),
        ("ratings", "id,rater,care,when\na,judge 2,1,2026-01-01\na,judge 2,2,2026-01-02\n"),
        ("scores", "id,mood\na,-1\nb,-0.5\n"),
    ],
)
def test_an_ordinary_file_raises_no_question(clean, kind, content):
    clean(kind, content)


@pytest.mark.parametrize(
    "content",
    [
        "id,metric,value\na,m,-1\nb,m,1\n",
        "id,metric,value,run\na,m,1,x\na,m,0,y\n",
        "id,metric,value\na,0.9,1\na,0.1,0\n",
    ],
)
def test_the_gate_refuses_a_doubtful_file(tmp_path, content):
    with pytest.raises(BadFile, match="import the file into a project"):
        read_scores(save(tmp_path, content))
