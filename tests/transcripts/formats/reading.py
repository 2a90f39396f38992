from annotate.files.mapping import Mapping
from annotate.files.rows import or_refuse
from annotate.files.source import open_source
from annotate.transcripts.formats.files import stream_items
from annotate.transcripts.formats.records import FileReading


def items_of(path, kind, **choices):
    with open_source(path) as source:
        return [
            item
            for _, item in or_refuse(stream_items(FileReading(source, Mapping(**choices))))
            if isinstance(item, kind)
        ]


def said(conversation):
    return [(message["role"], message["content"]) for message in conversation.messages]


def message(role, content, **more):
    return {"role": role, "content": content, **more}
