import hl7
import pytest
from hypothesis import given
from hypothesis import strategies as st
from receivers import Mllp, Receiver

from phenostream.v1.clinical_pb2 import Case
from phenostream_services.clinical.hl7 import acknowledgement, message
from phenostream_services.clinical.transports import NotDelivered, Rejected, frames, send
from phenostream_services.platform.config import Config, Destination


@given(st.lists(st.binary().filter(lambda each: not {0x0B, 0x1C} & set(each)), max_size=4), st.integers(1, 9))
def test_frames_come_out_whole_however_they_are_cut(sent, size):
    stream = b"".join(b"\x0b" + each + b"\x1c\r\n" for each in sent)
    assert list(frames(stream[start : start + size] for start in range(0, len(stream), size))) == sent


@given(st.lists(st.sampled_from([b"MSH", b"MSA", b"ERR", b"|", b"\r", b"AA", b"7", b"\xff", b"^~\\&"])).map(b"".join))
def test_nothing_but_an_acknowledgement_accepts_a_message(frame):
    code, control, _ = acknowledgement(frame)
    assert (code, control) != ("AA", "7") or b"MSA%cAA%c7" % (frame[3], frame[3]) in frame


@given(st.text("aé|^~\\&\r\n\x0b\x1c", min_size=1))
def test_no_text_can_add_a_field_or_a_segment(text):
    case = Case(patient=text, accession=text, order=text, call=text, note=text, reviewer=text, status="final", use="x")
    written = message(case, "1", Destination(name="a", kind="hl7", url="mllp://127.0.0.1:1"))
    parsed = hl7.parse(written)
    assert (len(parsed), parsed["OBX.F11"], parsed["PID.F3.R1.C1"], parsed["OBX.F5.R1.C2"]) == (10, "F", text, text)
    assert not set("\n\x0b\x1c") & set(written)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *((reply, None) for reply in ("AA", "CA", "CA hold", "CA wait AA", "CA AE:old", "CA AE:")),
        *((reply, None) for reply in ("AE:old AA", "AR: wait AA", "CR: CA")),
        *((reply, Rejected) for reply in ("AE", "AR", "CE", "CR", "CA wait AE", "CA AR", "AA:old AE", "AR: hold")),
        *((reply, NotDelivered) for reply in ("CA:old", "AA:old hold", "AE:old", "AA:", "XX")),
    ],
)
def test_only_the_receivers_last_word_on_this_very_message_decides(reply, expected):
    receiver = Receiver(Mllp).start()
    receiver.replies.append(reply)
    to = Destination(
        name="a", kind="hl7", url=f"mllp://127.0.0.1:{receiver.port}", timeout=0.7 if "hold" in reply else 20
    )
    failure = None
    try:
        send(Config(), to, "7", message(Case(status="final"), "7", to).encode())
    except (Rejected, NotDelivered) as error:
        failure = type(error)
    finally:
        receiver.stop()
    assert failure is expected
