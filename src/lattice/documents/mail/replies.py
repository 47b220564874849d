"""Separates what a mail's sender wrote from the thread that it quotes.

Mail programs quote in two ways. Gmail, Apple Mail and Thunderbird write an attribution ("On
Monday, Ann wrote:") and mark each quoted line with `>`, so an answer may stand between or below
the quotations. Outlook writes the earlier mail's headers and marks nothing, so everything below
them is old. A forwarded mail is set off in the second way.
"""

import re

_LONGEST_ATTRIBUTION = 300

_WROTE = re.compile(
    r"\b(wrote|writes|schrieb|a écrit|escribió|ha scritto|escreveu|schreef|geschreven"
    r"|skrev|kirjoitti|napisał|napisała|pisze|napsal|napsala|napísal|írta|a scris|yazdı|έγραψε"
    r"|пишет|писал|написал|написала|написав|كتب|כתב|menulis|đã viết)\b"
    r"|写道|寫道|書きました|のメール|작성",
    re.IGNORECASE,
)
_WHEN = re.compile(r"\d[:.h]\d\d|\b(19|20)\d\d(?!\d)|\d/\d")
_TIME = re.compile(r"\d[:.h]\d\d")
_ADDRESS = re.compile(r"<\s*[^<>\s]+@[^<>\s]+\s*>")
_OPENS_ATTRIBUTION = re.compile(r"(On|Am|Le|El|Il|Em|Op|Den|På|Dne|W dniu)\s|\d|\w{2,4}\.?, \d")
_WITH_NO_VERB = re.compile(r"(\w{2,4}\.?, )?\d.*\d:\d\d.* <\S+@\S+>:")
_RULE = re.compile(r"[-_=*—]{5,}")
_DIVIDER = re.compile(
    r"[-_ ]*(original message|forwarded message|begin forwarded message|ursprüngliche nachricht"
    r"|original-?nachricht|(anfang der )?weitergeleiteten? nachricht|message d['’]origine"
    r"|(début du )?message (transféré|réexpédié)|(inicio del )?mensaje (original|reenviado)"
    r"|(inizio )?messaggio (originale|inoltrato)|mensagem (original|encaminhada)"
    r"|oorspronkelijk bericht|(begin )?doorgestuurd bericht|ursprungligt meddelande"
    r"|oprindelig meddelelse|opprinnelig melding|alkuperäinen viesti|wiadomość oryginalna"
    r"|původní (zpráva|e-mail)|исходное сообщение|пересылаемое сообщение|原始邮件|元のメッセージ)"
    r" ?(:|[-_]{2,})",
    re.IGNORECASE,
)
_HEADER = re.compile(r"\*{0,2}([^\W\d][\w .-]{0,24}?)\s*\*{0,2}[:：]")
_FROM = re.compile(
    "from|von|de|da|van|från|fra|lähettäjä|od|feladó|de la|kimden|από|от|від|من|מאת|dari"
    "|发件人|寄件者|差出人|送信者|보낸 ?사람",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    "subject|betreff|objet|asunto|oggetto|assunto|onderwerp|ämne|emne|aihe|temat|předmět|predmet"
    "|tárgy|subiect|konu|θέμα|тема|الموضوع|נושא|subjek|主题|主旨|件名|제목",
    re.IGNORECASE,
)


def newest_part(body: str) -> str:
    """Return a mail's body without the mails that it quotes or forwards."""
    lines = [line.strip() for line in body.split("\n")]
    written, kept, at = body.split("\n"), [], 0
    while at < len(lines):
        if _DIVIDER.fullmatch(lines[at]) or _starts_headers(lines, at):
            break
        if length := _attribution_length(lines, at):
            at += length
            if not _is_quoted(_next_line(lines, at)):
                break
            continue
        if not _is_quoted(lines[at]):
            kept.append(written[at])
        at += 1
    while kept and (not kept[-1].strip() or _RULE.fullmatch(kept[-1].strip())):
        kept.pop()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


def _is_quoted(line: str) -> bool:
    # ">500 units" is a comparison, and ">From" a line that a mailbox escaped.
    return line.startswith(">") and not re.match(r">(=|[$€£]?\d|From )", line)


def _next_line(lines: list[str], at: int) -> str:
    return next(filter(None, lines[at : at + 4]), "")


def _starts_headers(lines: list[str], at: int) -> bool:
    """Say whether an earlier mail's sender, date and subject are listed from this line on."""
    first = _HEADER.match(lines[at])
    if not first or not _FROM.fullmatch(first[1]):
        return False
    headers = [(found[1], x) for x in lines[at + 1 : at + 12] if (found := _HEADER.match(x))]
    has_subject = any(_SUBJECT.fullmatch(name) for name, _ in headers)
    return has_subject and any(_TIME.search(line) for _, line in headers)


def _attribution_length(lines: list[str], at: int) -> int:
    """Return how many lines an attribution takes from this line on, or 0 if there is none."""
    if not lines[at] or _is_quoted(lines[at]):
        return 0
    # A long attribution is wrapped, but the sender's last line must not be taken for its start.
    for length in (1, 2, 3) if _OPENS_ATTRIBUTION.match(lines[at]) else (1,):
        taken = lines[at : at + length]
        text = " ".join(taken)
        if not all(taken) or len(text) > _LONGEST_ATTRIBUTION:
            return 0
        if length > 1 and _OPENS_ATTRIBUTION.match(taken[-1]) and _WHEN.search(taken[-1]):
            return 0
        if text.endswith((":", "：")):
            verb, when, who = (bool(x.search(text)) for x in (_WROTE, _WHEN, _ADDRESS))
            if _is_quoted(_next_line(lines, at + length)):
                return length if verb or (when and who) else 0
            # Prose such as "In 2024 you wrote:" gives neither a time nor an address.
            if verb and when and (who or re.search(r"\d:\d\d", text)):
                return length
            return length if _WITH_NO_VERB.fullmatch(text) else 0
    return 0
