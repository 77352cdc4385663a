import { useState } from "preact/hooks";
import { at, url } from "../api";
import { size, t } from "../i18n";
import type { File as Attachment } from "../generated";
import { Icon } from "../ui";

// Not SVG, which is a document. Larger ones are fetched only when asked for.
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const SHOWN_BYTES = 8 << 20;
// While its sender is away, a picture holds one of the browser's few connections.
const PATIENCE_SECONDS = 2;

export function Attached({ file }: { file: Attachment }) {
  const [hasFailed, setFailed] = useState(false);
  const path = at`/files/${file.id}/content`;
  const source = url(path);
  const isSmall = file.size <= SHOWN_BYTES;
  return (
    <div class="attached">
      {PICTURE.test(file.type) && isSmall && !hasFailed && (
        <img
          src={url(path, { wait: PATIENCE_SECONDS })}
          alt={file.name}
          loading="lazy"
          onError={() => setFailed(true)}
        />
      )}
      {file.type.startsWith("audio/") && <audio controls preload="none" src={source} aria-label={t("Voice note")} />}
      <a href={source} download="">
        <Icon name="file" />
        <bdi>{file.name}</bdi>
        <span class="quiet">{size(file.size)}</span>
      </a>
    </div>
  );
}
