export { crc32 } from "../../../ffi/checksum.ts";
