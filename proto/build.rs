use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=vitals");
    let files = ["vitals/v1/enrolment.proto", "vitals/v1/feedback.proto"];
    let descriptors = protox::compile(files, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .codec_path("crate::codec::LeanCodec")
        .boxed(".vitals.v1.ProbeField.check")
        .compile_fds(descriptors)?;
    Ok(())
}
