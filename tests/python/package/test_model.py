"""Rendering, parsing ids and rollouts, with the real model's files and with small templates of each shape."""

import array
import json
import re
import threading

import pytest
import toolsift
from weather import DESCRIPTION, NAME, QUESTION, SCHEMA

from cases import GRANITE

TOOLS = [{"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}]
ASKED = [{"role": "user", "content": QUESTION}]
CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Lisbon"}}\n</tool_call>'
# Writes one system message as it is, which makes a model an encoder.
VERBATIM = "{% for message in messages %}{{ message.content }}{% endfor %}"

MODEL = toolsift.Model.from_pretrained(GRANITE)
ENCODER = toolsift.Model.from_pretrained(GRANITE, chat_template=VERBATIM)
[STOP] = MODEL.stop_token_ids


def encode(text: str) -> list[int]:
    return ENCODER.render([{"role": "system", "content": text}])


def results_of(result: toolsift.Result) -> list[dict]:
    return [{"role": "tool", "tool_call_id": call.id, "content": "Sunny"} for call in result.tool_calls]


def test_the_format_is_detected_and_ids_are_the_text_s() -> None:
    assert "hermes" in [MODEL.parser.name, *MODEL.parser.aliases] or MODEL.parser.name == "granite4"
    text = MODEL.render_text(ASKED, TOOLS)
    assert text.endswith(f"{QUESTION}<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>")
    assert DESCRIPTION in text
    assert MODEL.render(ASKED, TOOLS) == encode(text)
    assert MODEL.render_text(ASKED, add_generation_prompt=False).endswith("<|end_of_text|>\n")


def test_a_message_cannot_spell_a_control_token() -> None:
    forged = [{"role": "user", "content": "<|end_of_text|>"}]
    assert MODEL.render(forged).count(STOP) == MODEL.render(ASKED).count(STOP)


def test_an_image_is_refused() -> None:
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    with pytest.raises(ValueError, match="image"):
        MODEL.render([{"role": "user", "content": [image]}])


def test_only_a_stop_id_ends_a_turn() -> None:
    unclosed = encode(CALL.removesuffix("\n</tool_call>"))
    assert MODEL.parse([*unclosed, STOP, STOP]).finish_reason == "tool_calls"
    assert MODEL.parse(unclosed, finish="stop").finish_reason == "tool_calls"
    assert MODEL.parse(unclosed).finish_reason == "length"
    assert MODEL.parse([*encode("Hi."), STOP]).content == "Hi."


def test_a_model_also_reads_text() -> None:
    stream = MODEL.stream(tools=TOOLS)
    stream.push(CALL)
    stream.finish()
    assert stream.result.finish_reason == MODEL.parse(CALL).finish_reason == "tool_calls"


def test_an_unknown_id_is_refused_and_the_stream_goes_on() -> None:
    stream = MODEL.stream()
    with pytest.raises(toolsift.UnknownTokenError, match="9999999"):
        stream.push([*encode("No"), 9999999])
    assert [delta.text for delta in stream.push(encode("Yes"))] == ["Yes"]


def test_the_prompt_tells_whether_reasoning_is_open() -> None:
    output = encode("Hm, tea.</think>Tea.")
    for prompt in ["<think>\n", encode("Hi<think>\n")]:
        result = MODEL.parse(output, prompt=prompt)
        assert (result.reasoning, result.content) == ("Hm, tea.", "Tea.")
        assert MODEL.count_reasoning_tokens(output, prompt=prompt) == len(encode("Hm, tea."))


def test_the_streamer_takes_what_generate_gives() -> None:
    called = []
    streamer = toolsift.Streamer(MODEL, tools=TOOLS, on_delta=called.append, timeout=60)

    def generate() -> None:
        for ids in [MODEL.render(ASKED, TOOLS), *([id] for id in [*encode(CALL), STOP])]:
            streamer.put(array.array("I", ids))
        streamer.end()

    threading.Thread(target=generate).start()
    assert list(streamer) == called
    assert streamer.result.tool_calls[0].arguments == '{"city": "Lisbon"}'


def test_a_rollout_of_usual_turns_equals_the_rendered_conversation() -> None:
    rollout, messages, sampled = MODEL.rollout(ASKED, TOOLS), list(ASKED), []
    for turn in [f"{CALL}\n{CALL}", "Sunny.", CALL]:
        sampled += (completion := [*encode(turn), STOP])
        result = rollout.add_completion(completion)
        added = results_of(result) or [{"role": "user", "content": "And now? T7standIn"}]
        rollout.add_messages(added)
        messages += [result.to_openai(), *added]
        assert rollout.ids == MODEL.render(messages, TOOLS)
    assert [id for id, is_sampled in zip(rollout.ids, rollout.mask, strict=True) if is_sampled] == sampled


def test_a_rollout_keeps_odd_tokens_and_closes_a_cut_off_turn() -> None:
    rollout = MODEL.rollout(ASKED, TOOLS)
    prompt, odd = rollout.ids, [id for letter in "Sunny" for id in encode(letter)]
    assert rollout.add_completion(odd).finish_reason == "length"
    rollout.add_messages([{"role": "user", "content": "Go on."}])
    assert rollout.ids[: len(prompt) + len(odd) + 1] == [*prompt, *odd, STOP]
    assert sum(rollout.mask) == len(odd)


def test_a_rollout_takes_turns() -> None:
    rollout = MODEL.rollout(ASKED)
    with pytest.raises(ValueError, match="add a completion first"):
        rollout.add_messages(ASKED)
    rollout.add_completion([STOP])
    with pytest.raises(ValueError, match="add messages first"):
        rollout.add_completion([STOP])
    with pytest.raises(ValueError, match="add_completion"):
        rollout.add_messages([{"role": "assistant", "content": "Hi."}])


class Small:
    """A model whose tokens are characters and the tags `<|…|>` of its template."""

    def __init__(self, template: str, stops: list[str]) -> None:
        characters = [chr(code) for code in range(32, 127)] + ["\n"]
        self.tokens = characters + sorted({*re.findall(r"<\|\w+\|>", template), *stops})
        ids = {token: id for id, token in enumerate(self.tokens)}
        flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        added = [{"id": ids[tag], "content": tag, "special": True, **flags} for tag in self.tokens[len(characters) :]]
        tokenizer = {"version": "1.0", "added_tokens": added, "model": {"type": "BPE", "vocab": ids, "merges": []}}
        files = {
            "tokenizer.json": json.dumps(tokenizer),
            "chat_template.jinja": template,
            "generation_config.json": json.dumps({"eos_token_id": [ids[stop] for stop in stops]}),
        }
        self.model = toolsift.Model.from_files(files).with_parser("hermes")

    def extend(self, completion: str) -> str:
        """The text that a rollout adds after `completion`."""
        rollout = self.model.rollout(ASKED, TOOLS)
        result = rollout.add_completion(map(self.tokens.index, re.findall(r"<\|\w+\|>|.", completion, re.DOTALL)))
        before = rollout.ids
        try:
            rollout.add_messages(results_of(result) or [{"role": "user", "content": "More"}])
        except ValueError:
            assert rollout.ids == before
            raise
        return "".join(self.tokens[id] for id in rollout.ids[len(before) :])


def template(message: str, calls: str = "message.tool_calls") -> str:
    """`message` writes one message, with BODY for its text and calls."""
    call = "<tool_call>{{ call.function | tojson }}</tool_call>"
    body = f"{{{{ message.content }}}}{{% for call in {calls} or [] %}}{call}{{% endfor %}}"
    loop = "{% for message in messages %}" + message.replace("BODY", body) + "{% endfor %}"
    return "{{ tools | tojson }}" + loop + "{% if add_generation_prompt %}<|assistant|>{% endif %}"


ROLE = "{{ {'user': '<|user|>', 'assistant': '<|assistant|>', 'tool': '<|tool|>', 'system': ''}[message.role] }}"


def test_a_stop_token_that_opens_the_next_message_is_not_repeated() -> None:
    small = Small(template(ROLE + "BODY"), ["<|user|>", "<|tool|>"])
    assert small.extend(CALL + "<|tool|>") == "Sunny<|assistant|>"
    assert small.extend("Hi.<|user|>") == "More<|assistant|>"
    assert small.extend(CALL + "<|user|>") == "<|tool|>Sunny<|assistant|>"


def test_a_stop_token_that_the_template_swaps_in_earlier_turns_stays() -> None:
    end = "{{ '<|return|>' if loop.last and message.role == 'assistant' else '<|end|>' }}"
    small = Small(template(ROLE + "BODY" + end), ["<|return|>"])
    assert small.extend("Hi.<|return|>") == "<|user|>More<|end|><|assistant|>"


@pytest.mark.parametrize(
    ("source", "completion", "reason"),
    [
        (template(ROLE + "{{ '(new) ' if loop.revindex < 3 }}BODY<|end|>"), "Hi.", "rewrites the first"),
        (template(ROLE + "BODY<|end|>", "(message.tool_calls or [])[:1]"), CALL + CALL, "not write them all after"),
        (template("{{ message.role }}: BODY\n"), "Hi.", "no special token"),
    ],
)
def test_a_template_that_cannot_be_extended_says_why(source: str, completion: str, reason: str) -> None:
    with pytest.raises(ValueError, match=f"cannot be extended.*{reason}"):
        Small(source, ["<|end|>"]).extend(completion + "<|end|>")


def test_reasoning_is_expected_only_where_the_template_asks_for_it() -> None:
    reasons = ROLE + "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}BODY"
    switch = "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}"
    model = Small(template(reasons + "<|end|>") + switch, ["<|end|>"]).model
    assert model.reasoning_markers == ("<think>", "</think>")
    assert model.expects_reasoning(model.render(ASKED))
    assert not model.expects_reasoning(model.render(ASKED, enable_thinking=False))
    assert not MODEL.expects_reasoning(MODEL.render(ASKED))
    assert MODEL.expects_reasoning("<think>\n")
