"""What faithchain itself says to an app's user, in the language of the question."""

from faithchain.text.language import language_of
from faithchain.text.words import normalize

REFUSAL = "I don't know"

# The refusal, and the note on an answer from a part of the context. Model-written.
_PHRASES = {
    "ar": ("لا أعرف", "(يستند هذا إلى جزء من المستندات فقط.)"),
    "cs": ("Nevím", "(Vychází to jen z části dokumentů.)"),
    "da": ("Det ved jeg ikke", "(Dette bygger kun på en del af dokumenterne.)"),
    "de": ("Ich weiß es nicht", "(Dies beruht nur auf einem Teil der Dokumente.)"),
    "el": ("Δεν ξέρω", "(Αυτό βασίζεται μόνο σε μέρος των εγγράφων.)"),
    "en": (REFUSAL, "(This is based on only part of the documents.)"),
    "es": ("No lo sé", "(Esto se basa solo en una parte de los documentos.)"),
    "fa": ("نمی‌دانم", "(این تنها بر بخشی از اسناد استوار است.)"),
    "fi": ("En tiedä", "(Tämä perustuu vain osaan asiakirjoista.)"),
    "fr": ("Je ne sais pas", "(Ceci ne repose que sur une partie des documents.)"),
    "he": ("אינני יודע", "(זה מבוסס רק על חלק מהמסמכים.)"),
    "hi": ("मुझे नहीं पता", "(यह दस्तावेज़ों के केवल एक हिस्से पर आधारित है।)"),
    "hu": ("Nem tudom", "(Ez csak a dokumentumok egy részén alapul.)"),
    "id": ("Saya tidak tahu", "(Ini hanya berdasarkan sebagian dokumen.)"),
    "it": ("Non lo so", "(Questo si basa solo su una parte dei documenti.)"),
    "ja": ("わかりません", "（これは文書の一部のみに基づいています。）"),
    "ko": ("모르겠습니다", "(문서의 일부만을 바탕으로 한 답변입니다.)"),
    "nl": ("Ik weet het niet", "(Dit is gebaseerd op slechts een deel van de documenten.)"),
    "no": ("Jeg vet ikke", "(Dette bygger bare på en del av dokumentene.)"),
    "pl": ("Nie wiem", "(Opiera się to tylko na części dokumentów.)"),
    "pt": ("Não sei", "(Isto se baseia apenas em parte dos documentos.)"),
    "ro": ("Nu știu", "(Aceasta se bazează doar pe o parte din documente.)"),
    "ru": ("Я не знаю", "(Это основано лишь на части документов.)"),
    "sv": ("Jag vet inte", "(Detta bygger bara på en del av dokumenten.)"),
    "th": ("ไม่ทราบ", "(คำตอบนี้อ้างอิงจากเอกสารเพียงบางส่วน)"),
    "tr": ("Bilmiyorum", "(Bu, belgelerin yalnızca bir kısmına dayanmaktadır.)"),
    "uk": ("Я не знаю", "(Це ґрунтується лише на частині документів.)"),
    "vi": ("Tôi không biết", "(Câu trả lời này chỉ dựa trên một phần tài liệu.)"),
    "zh": ("我不知道", "（此回答仅基于部分文档。）"),
}
_REFUSALS = {normalize(refusal) for refusal, _ in _PHRASES.values()}


def refusal_for(question: str, refusal: str) -> str:
    """Translate the default refusal. An app's own wording is kept as it is."""
    return _phrases_for(question)[0] if refusal == REFUSAL else refusal


def part_read_note(question: str) -> str:
    return _phrases_for(question)[1]


def is_refusal(text: str, refusal: str = REFUSAL) -> bool:
    """Whether a text is the app's refusal or ours. Other wordings are for the judge to spot."""
    words = normalize(text)
    return words in _REFUSALS or words == normalize(refusal)


def _phrases_for(question: str) -> tuple[str, str]:
    return _PHRASES.get(language_of(question), _PHRASES["en"])
