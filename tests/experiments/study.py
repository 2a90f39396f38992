from annotate.transcripts.conversation import Conversation


def exchange(key, said, reply):
    return Conversation(key, [{"role": "user", "content": said}, {"role": "assistant", "content": reply}])
