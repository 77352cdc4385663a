# Envelopes and events, a list at a time.
#
#     envelope = [clock, sent_at, type, stream, reply_to, agent, content]
#     content  = the bytes of [nonce, body, attachments]
#     row      = origin (4), then as CBOR: 2 * seq + erased, sent_at - clock / 1000, and the rest
#                of the envelope. The clock and the id end the row's key.
#
# An event is a tuple of the class given: (id, channel, author, log, seq, erased, *envelope).

cdef enum:
    LABEL_CHARACTERS = 128
    ORIGIN = 4
    BODY_BYTES = 1 << 20

# The last millisecond of the year 9999, past which a time cannot be written in RFC 3339.
cdef uint64_t LAST_TIME = 253_402_300_799_999

MAX_LABEL, MAX_BODY, MAX_SENT_AT = LABEL_CHARACTERS, BODY_BYTES, LAST_TIME

cdef struct Parsed:
    uint64_t clock, sent_at
    kith_message type, stream, reply_to, agent  # the last two have no data if they are null
    kith_message labels  # those four as they are encoded
    kith_message content


cdef int parse_envelope(const uint8_t *data, size_t length, Parsed *out) except -1:
    cdef Bytes source = Bytes(data, data + length)
    cdef uint64_t count
    if not (
        read_head(&source, ARRAY, &count) and count == 7
        and read_head(&source, UNSIGNED, &out.clock) and not out.clock >> 63
        and read_head(&source, UNSIGNED, &out.sent_at) and out.sent_at <= LAST_TIME
    ):
        raise ValueError("an envelope or its times are malformed")
    return parse_rest(source, out)


cdef int parse_rest(Bytes source, Parsed *out) except -1:
    """What follows the times."""
    out.reply_to = out.agent = kith_message(NULL, 0)
    out.labels.data = source.at
    if not (
        read_string(&source, TEXT, &out.type) and read_string(&source, TEXT, &out.stream)
        and (read_null(&source) or read_string(&source, BYTES, &out.reply_to) and out.reply_to.length == HASH)
        and (read_null(&source) or read_string(&source, TEXT, &out.agent))
    ):
        raise ValueError("an envelope's labels are malformed")
    out.labels.length = source.at - out.labels.data
    if not read_string(&source, BYTES, &out.content) or source.at != source.end:
        raise ValueError("an envelope's content is malformed")
    return 0


cdef Bytes read_body(kith_message content, list texts) except *:
    """Returns what follows it, which is the attachments."""
    cdef Bytes source = Bytes(content.data, content.data + content.length)
    cdef kith_message nonce
    cdef uint64_t count
    if not (read_head(&source, ARRAY, &count) and count == 3 and read_string(&source, BYTES, &nonce)):
        raise ValueError("a content is malformed")
    cdef const uint8_t *start = source.at
    read_value(&source, NESTING, texts)
    if source.at - start > BODY_BYTES or nonce.length > HASH:
        raise ValueError("a body or its nonce is too large")
    return source


cdef str label_of(kith_message text):
    cdef str label = text_of(text)
    if len(label) > LABEL_CHARACTERS:
        raise ValueError("a label is too long")
    return label


@cython.final
cdef class Maker:
    """Makes events. Those that follow one with the same labels share its objects."""

    cdef object kind, type, stream, reply_to, agent
    cdef bytes labels

    def __cinit__(self, kind):
        if not issubclass(kind, tuple):
            raise TypeError("an event is a tuple")
        self.kind, self.labels = kind, b""

    cdef int label(self, Parsed *p) except -1:
        if <size_t>len(self.labels) != p.labels.length or memcmp(bytes_of(self.labels), p.labels.data, p.labels.length):
            self.labels = b""
            self.type, self.stream = label_of(p.type), label_of(p.stream)
            self.reply_to = copied(p.reply_to.data, HASH) if p.reply_to.data != NULL else None
            self.agent = label_of(p.agent) if p.agent.data != NULL else None
            self.labels = copied(p.labels.data, p.labels.length)
        return 0

    cdef object event(self, Parsed *p, id, channel, author, log, seq, erased):
        self.label(p)
        content = copied(p.content.data, p.content.length)
        event = new_tuple(self.kind, (
            id, channel, author, log, seq, erased, p.clock, p.sent_at,
            self.type, self.stream, self.reply_to, self.agent, content,
        ))
        # It can be in no cycle, and ten thousand of them would keep the collector busy.
        PyObject_GC_UnTrack(<void *>event)
        return event


cdef object new_tuple = tuple.__new__


def read_events(kind, plaintexts, seqs, bytes id_prefix, channel, author, log, bint erased, check_files):
    """For each plaintext an event, or text that says why it is none.

    An id is the hash of `id_prefix`, the content's hash and the labels. `check_files` is given any
    attachments' bytes, and raises ValueError if they are wrong.
    """
    cdef tuple held = tuple(plaintexts)
    cdef size_t i, count = len(held), sound = 0, start
    cdef list results = [None] * len(held), indexes = []
    cdef Maker maker = Maker(kind)
    cdef Buffer named = Buffer.__new__(Buffer)
    cdef Bytes rest
    cdef Parsed *p
    cdef Parsed *parsed = <Parsed *>allocate(count * (sizeof(Parsed) + sizeof(kith_message) + HASH))
    cdef kith_message *messages = <kith_message *>(parsed + count)
    cdef uint8_t *digests = <uint8_t *>(messages + count)
    try:
        for i in range(count):
            p = parsed + sound
            try:
                if held[i] is None:
                    raise ValueError("a ciphertext does not authenticate")
                parse_envelope(bytes_of(held[i]), len(held[i]), p)
                maker.label(p)
                if erased and p.content.length != HASH:
                    raise ValueError("a tombstone holds more than a hash")
                if not erased:
                    rest = read_body(p.content, None)
                    if rest.end - rest.at != 1 or rest.at[0] != ARRAY << 5:
                        check_files(copied(rest.at, rest.end - rest.at))
            except ValueError as error:
                results[i] = str(error)
                continue
            messages[sound] = p.content
            indexes.append(i)
            sound += 1
        kith_sha256_many(messages, sound, digests)
        for i in range(sound):
            start = named.length
            named.add(bytes_of(id_prefix), len(id_prefix))
            named.add(parsed[i].content.data if erased else digests + i * HASH, HASH)
            named.add(parsed[i].labels.data, parsed[i].labels.length)
            messages[i].length = named.length - start
        start = 0
        for i in range(sound):
            messages[i].data = named.data + start
            start += messages[i].length
        kith_sha256_many(messages, sound, digests)
        for i in range(sound):
            id, index = copied(digests + i * HASH, HASH), indexes[i]
            results[index] = maker.event(parsed + i, id, channel, author, log, seqs[index], erased)
    finally:
        free(parsed)
    return results


cdef int write_envelope(Buffer out, clock, sent_at, type, stream, reply_to, agent, bytes content) except -1:
    out.head(ARRAY, 7)
    out.head(UNSIGNED, clock)
    out.head(UNSIGNED, sent_at)
    return write_rest(out, type, stream, reply_to, agent, content)


cdef int write_rest(Buffer out, type, stream, reply_to, agent, bytes content) except -1:
    out.text(<str?>type)
    out.text(<str?>stream)
    if reply_to is None:
        out.grow(1)[0] = NULL_
    else:
        out.string(BYTES, hash_of(reply_to), HASH)
    write_value(out, agent, 0, -1)
    return out.string(BYTES, bytes_of(content), len(content))


def write_envelopes(envelopes):
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef list written = []
    for clock, sent_at, type, stream, reply_to, agent, content in envelopes:
        write_envelope(out, clock, sent_at, type, stream, reply_to, agent, content)
        written.append(out.take())
    return written


def write_posts(posts, list written not None, uint64_t clock, sent_at, bytes randoms not None, check_type, nonce_of, files_of):
    """Add each post's envelope to `written`, with clocks from this one up.

    Each has an equal share of `randoms` for its nonce, unless it has an idempotency key, when
    `nonce_of` is asked. `files_of` encodes attachments.
    A body raises NotJson, or OverflowError if it is too large.
    """
    cdef Buffer out = Buffer.__new__(Buffer), content = Buffer.__new__(Buffer)
    cdef bytes nonce, encoded
    cdef size_t at = 0, start, width = len(randoms) // len(posts)
    checked = NO_VALUE
    for post in tuple(posts):
        if not isinstance(post, tuple):
            raise TypeError("expected a post")
        _, stream, type, body, reply_to, _, key, files, agent = (<tuple>post)[:]
        if type != checked:
            check_type(checked := type)
        content.head(ARRAY, 3)
        if key is None:
            content.string(BYTES, bytes_of(randoms) + at * width, width)
        else:
            nonce = nonce_of(post)
            content.string(BYTES, bytes_of(nonce), len(nonce))
        start = content.length
        write_value(content, body, NESTING, start + BODY_BYTES)
        if content.length > start + BODY_BYTES:
            raise OverflowError
        if files:
            encoded = files_of(files)
            content.add(bytes_of(encoded), len(encoded))
        else:
            content.head(ARRAY, 0)
        write_envelope(out, clock + at, sent_at, type, stream, reply_to, agent, content.take())
        written.append(out.take())
        at += 1


cdef int begin_row(Buffer out, bytes origin, uint64_t seq, bint erased, uint64_t clock, uint64_t sent_at) except -1:
    cdef int64_t ahead = <int64_t>sent_at - <int64_t>(clock // 1000)
    if len(origin) != ORIGIN:
        raise ValueError("an origin is four bytes")
    out.add(bytes_of(origin), ORIGIN)
    out.head(UNSIGNED, seq << 1 | erased)
    return out.head(UNSIGNED, ahead) if ahead >= 0 else out.head(NEGATIVE, -1 - ahead)


def rows_of(events, bytes origin not None):
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef list rows = []
    cdef tuple e
    for event in events:
        e = event_tuple(event)
        begin_row(out, origin, e[4], e[5], e[6], e[7])
        write_rest(out, e[8], e[9], e[10], e[11], e[12])
        rows.append(out.take())
    return rows


cdef inline tuple event_tuple(event):
    if not isinstance(event, tuple) or len(event) != 13:
        raise TypeError("expected an event")
    return <tuple>event


def keys_of(events, bytes topic not None):
    """Each event's key among all events: its topic's number, and its place."""
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef list keys = []
    cdef tuple e
    for event in events:
        e = event_tuple(event)
        out.add(bytes_of(topic), len(topic))
        put_uint64(out.grow(8), e[6])
        out.add(hash_of(e[0]), HASH)
        keys.append(out.take())
    return keys


def arrivals_of(events, uint8_t flags, bytes topic not None):
    """Their entries among the arrivals, joined. `store/channels/arrivals.py` has the form."""
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef tuple e
    for event in events:
        e = event_tuple(event)
        out.add(hash_of(e[0]), HASH)
        out.grow(1)[0] = flags
        out.add(bytes_of(topic), len(topic))
        put_uint64(out.grow(8), e[6])
    return out.take()


def shorten_row(bytes old not None, bytes origin not None):
    """The clock and the row, from the first format's seq (8), erased (1) and envelope."""
    cdef Buffer out = Buffer.__new__(Buffer)
    cdef Parsed p
    if len(old) < 9:
        raise ValueError("a row is cut short")
    cdef const uint8_t *data = bytes_of(old)
    parse_envelope(data + 9, len(old) - 9, &p)
    begin_row(out, origin, big_uint64(data), data[8] != 0, p.clock, p.sent_at)
    out.add(p.labels.data, data + len(old) - p.labels.data)
    return (<object>p.clock).to_bytes(8, "big"), out.take()


cdef inline uint64_t big_uint64(const uint8_t *at) noexcept nogil:
    cdef uint64_t value = 0
    cdef int i
    for i in range(8):
        value = value << 8 | at[i]
    return value


def events_in(kind, pairs, channel, origin_of):
    """From (key, row), where a key ends in the place. `origin_of` gives an author and a log."""
    cdef Maker maker = Maker(kind)
    cdef list events = []
    cdef bytes key, row, origin = b""
    cdef const uint8_t *place
    cdef uint64_t seq, ahead
    cdef Bytes source
    cdef Parsed parsed
    author = log = None
    for key, row in pairs:
        if len(row) < ORIGIN or len(key) < 8 + HASH:
            raise ValueError("a row is cut short")
        if not origin or memcmp(bytes_of(origin), bytes_of(row), ORIGIN):
            origin = row[:ORIGIN]
            author, log = origin_of(origin)
        place = bytes_of(key) + len(key) - 8 - HASH
        source = Bytes(bytes_of(row) + ORIGIN, bytes_of(row) + len(row))
        parsed.clock = big_uint64(place)
        if not read_head(&source, UNSIGNED, &seq):
            raise ValueError("a row is malformed")
        if read_head(&source, UNSIGNED, &ahead):
            parsed.sent_at = parsed.clock // 1000 + ahead
        elif read_head(&source, NEGATIVE, &ahead):
            parsed.sent_at = parsed.clock // 1000 - 1 - ahead
        else:
            raise ValueError("a row is malformed")
        parse_rest(source, &parsed)
        id = copied(place + 8, HASH)
        events.append(maker.event(&parsed, id, channel, author, log, seq >> 1, seq & 1 != 0))
    return events


def text_in(bytes content):
    """Every string of its body, a line each."""
    cdef list texts = []
    read_body(kith_message(bytes_of(content), len(content)), texts)
    return texts[0] if len(texts) == 1 else "\n".join(texts)
