// Decides whether a binary file may be code. A format that is not listed here may be: a script can be padded with
// non-text bytes under any extension that an interpreter loads.

import { posix } from "node:path";
import type { FileDiff } from "../git/diff.ts";
import { canParseAsScript, hasExecutableSignature, hasMediaSignature } from "./content.ts";
import type { ReferenceKind } from "./file-references.ts";
import { isTestFile } from "./paths.ts";

const MEDIA_FILE_PATTERN =
  /\.(a?png|jpe?g|gif|webp|avif|heic|bmp|tiff?|ico|icns|psd|woff2?|[ot]tf|eot|mp[34]|m4a|wav|ogg|flac|mov|webm|pdf|docx|xlsx|pptx)$/i;
const ARCHIVE_FILE_PATTERN = /\.(zip|7z|rar|tar|tgz|tar\.\w+)$/i;
/** No build or runtime loads a file with one of these extensions as code unless a line tells it to. */
const BINARY_DATA_EXTENSIONS = new Set(
  [
    "bin dat data raw db sqlite sqlite3 mmdb dbf shp shx parquet avro orc arrow feather bson cbor msgpack pb binpb desc",
    "npy npz h5 hdf5 nc mat onnx tflite safetensors gguf pcap pcapng idx pack snap golden log csv tsv jsonl map svg",
    "gz bz2 xz zst br lz4 mo qm der cer crt p12 pfx jks keystore gpg sig enc age plist xcuserstate ds_store",
    "doc xls ppt odt ods odp odg vsdx epub ai eps sketch fig xcf svgz jxl jp2 tga dds exr hdr ktx ktx2 cur ttc",
    "aac aif aiff opus mid avi m4v mkv glb fbx stl ply blend usdz uasset umap lottie riv",
  ].flatMap((line) => line.split(" ")),
);

/** A script must open a comment, a string or a tag before its first control character. Bundlers import other data. */
const SCRIPT_PREFIX_PATTERN = /^[\t-\r -\xff]*?["'`/<>#]/;

interface BinarySources {
  readBlobPrefix(id: string): Promise<Buffer>;
  findReferences(path: string): Promise<Set<ReferenceKind>>;
}

export function isMediaFile(path: string): boolean {
  return MEDIA_FILE_PATTERN.test(path);
}

/** False only if the name is that of a data format, the content agrees, and no other file runs it. */
export async function isBinaryCode({ path, newBlob }: FileDiff, sources: BinarySources): Promise<boolean> {
  const isArchive = ARCHIVE_FILE_PATTERN.test(path);
  if (!isMediaFile(path) && !isArchive && !hasDataFileName(path)) return true;
  const [bytes, references] = await Promise.all([sources.readBlobPrefix(newBlob), sources.findReferences(path)]);
  if (references.has("execution")) return true;
  if (isMediaFile(path)) return !hasMediaSignature(bytes) || (references.has("import") && canParseAsScript(bytes));
  // An archive that a build names is usually a vendored package.
  if (isArchive && !isTestFile(path) && references.size > 0) return true;
  return (
    hasExecutableSignature(bytes) || (references.has("import") && SCRIPT_PREFIX_PATTERN.test(bytes.toString("latin1")))
  );
}

function hasDataFileName(path: string): boolean {
  const [, extension] = /\.([^.]+)$/.exec(posix.basename(path)) ?? [];
  // The inputs of a fuzzer have no extension.
  if (extension === undefined) return isTestFile(path) || /(^|\/)(testdata|corpus|fixtures)\//.test(path);
  return BINARY_DATA_EXTENSIONS.has(extension.toLowerCase());
}
