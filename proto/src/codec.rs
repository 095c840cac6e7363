//! Prost's codec with small buffers: a hub keeps a pair for each of thousands of streams.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

const FIRST_BUFFER_BYTES: usize = 512;
const YIELD_AFTER_BYTES: usize = 4096;

#[derive(Default)]
pub struct LeanCodec<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Codec for LeanCodec<Out, In>
where
    Out: Message + Send + 'static,
    In: Message + Default + Send + 'static,
{
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = ProstDecoder<In>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::new(FIRST_BUFFER_BYTES, YIELD_AFTER_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::new(FIRST_BUFFER_BYTES, YIELD_AFTER_BYTES))
    }
}
