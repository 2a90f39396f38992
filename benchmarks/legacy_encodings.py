"""Measures how small tables in legacy encodings are read: right, asked about, or wrong with no question.

python -m benchmarks.legacy_encodings
"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from annotate.files.encoding import guess_encoding

# Model-written conversations, each with the encodings that it is saved in.
CONVERSATIONS = [
    (
        "cp1252 mac-roman",
        [
            "Bonjour, ma commande n’est pas arrivée et je suis très déçue.",
            "Je suis désolé. Pouvez-vous me donner le numéro de la commande ?",
            "Ça fait déjà trois semaines que j’attends, c’est trop long.",
            "Le colis a été expédié hier et arrivera après-demain.",
        ],
    ),
    (
        "cp1252",
        [
            "Guten Tag, ich möchte meine Bestellung zurückgeben.",
            "Natürlich. Können Sie mir die Größe nennen?",
            "Die Schuhe sind zu groß und drücken trotzdem.",
            "Wir überweisen das Geld nächste Woche.",
        ],
    ),
    (
        "cp1252",
        [
            "Hola, ¿dónde está mi pedido? Debía llegar ayer.",
            "Lo siento, señora. ¿Cuál es el número?",
            "No lo sé, perdí la confirmación.",
            "Mañana le enviaré más información.",
        ],
    ),
    (
        "cp1252",
        [
            "Olá, não consigo dormir há três noites.",
            "Sinto muito. Você já falou com um médico?",
            "Ainda não, a situação está difícil.",
            "Vamos pensar numa solução para amanhã.",
        ],
    ),
    (
        "cp1252",
        [
            "I can’t sleep, and I don’t know why.",
            "That sounds tiring – what keeps you awake?",
            "My boss said “work harder”, and the rent is £900.",
            "We could meet at the café to talk…",
        ],
    ),
    (
        "cp1252",
        [
            "Hej, jag mår inte så bra idag.",
            "Det låter jobbigt. Vill du berätta mer?",
            "Jag är trött och kan inte sova på nätterna.",
            "Försök att prata med en läkare.",
        ],
    ),
    (
        "cp1250 iso8859-2",
        [
            "Cześć, od tygodnia źle śpię i boli mnie głowa.",
            "Przykro mi. Czy rozmawiałaś już z lekarzem?",
            "Jeszcze nie, ciągle brakuje mi czasu.",
            "Spróbuj umówić się na wizytę w piątek.",
        ],
    ),
    (
        "cp1250",
        [
            "Dobrý den, už týden špatně spím.",
            "To mě mrzí. Mluvil jste s lékařem?",
            "Ještě ne, pořád nemám čas.",
            "Zkuste se objednat příští týden.",
        ],
    ),
    (
        "cp1250",
        [
            "Jó napot, egy hete rosszul alszom, és fűtés sincs.",
            "Sajnálom. Beszélt már erről az orvosával?",
            "Még nem, nincs időm.",
            "Próbáljon időpontot kérni hétfőre.",
        ],
    ),
    (
        "cp1254",
        [
            "Merhaba, siparişim hâlâ gelmedi, çok üzgünüm.",
            "Özür dilerim. Sipariş numaranızı yazar mısınız?",
            "Numarayı bulamıyorum, e-postayı sildim.",
            "İstanbul’daki mağazamız size yardımcı olacak.",
        ],
    ),
    (
        "cp1251",
        [
            "Здравствуйте, я плохо сплю уже неделю.",
            "Мне жаль. Вы говорили с врачом?",
            "Ещё нет, у меня нет времени.",
            "Попробуйте записаться на пятницу.",
        ],
    ),
    (
        "cp1253",
        [
            "Γεια σας, δεν κοιμάμαι καλά εδώ και μέρες.",
            "Λυπάμαι. Μιλήσατε με τον γιατρό σας;",
            "Όχι ακόμα, δεν έχω χρόνο.",
            "Δοκιμάστε να κλείσετε ραντεβού.",
        ],
    ),
    (
        "cp932",
        [
            "こんにちは、一週間よく眠れていません。",
            "それは大変ですね。医者に相談しましたか。",
            "まだです。時間がありません。",
            "金曜日に予約してみてください。",
        ],
    ),
    (
        "gb18030",
        [
            "你好，我已经一个星期没睡好了。",
            "很抱歉。你看过医生了吗？",
            "还没有，我没有时间。",
            "请试着预约星期五的门诊。",
        ],
    ),
]


def outcome(path: Path, messages: list[str], encoding: str) -> str:
    rows = (f"c1;{('user', 'assistant')[turn % 2]};{text}\r\n" for turn, text in enumerate(messages))
    text = f"conversation_id;role;text\r\n{''.join(rows)}"
    path.write_bytes(content := text.encode(encoding))
    guess = guess_encoding(path)
    is_right = content.decode(guess.encoding, "replace") == text
    return f"{'right' if is_right else 'wrong'}{', asked' if guess.doubtful else ''}"


def main() -> None:
    with TemporaryDirectory() as folder:
        for size in (4, 2, 1):
            counts = Counter(
                outcome(Path(folder) / "table.csv", messages[start : start + size], encoding)
                for encodings, messages in CONVERSATIONS
                for encoding in encodings.split()
                for start in range(0, len(messages), size)
            )
            print(f"{size} messages, {counts.total()} files: {dict(counts.most_common())}")


if __name__ == "__main__":
    main()
