//! Requests that go to the upstream as the client wrote them.

use futures::StreamExt;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Map, Value};
use toolsift_api::Error;
use toolsift_chat::Forwarded;

use crate::{Upstream, failure};

impl Upstream {
    /// Only the model's name is changed, since clients know the one in our own list.
    pub(crate) async fn post_for_client(
        &self,
        path: &str,
        body: &[u8],
    ) -> Result<Forwarded, Error> {
        let mut body: Map<String, Value> = toolsift_api::read_json(body)?;
        if let Some(Value::String(name)) = body.get_mut("model") {
            *name = self
                .choose(name)
                .await?
                .unwrap_or_else(|| self.model.id.clone());
        }
        let response = self.client.send(self.client.post(path).json(&body)).await?;
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or("application/json").to_owned();
        let chunks = futures::stream::try_unfold(
            (self.client.clone(), response),
            async |(client, mut response)| {
                let chunk = client
                    .in_time(response.chunk())
                    .await?
                    .map_err(|_| failure::cut())?;
                Ok(chunk.map(|chunk| (chunk.into(), (client, response))))
            },
        );
        Ok(Forwarded {
            content_type,
            body: chunks.boxed(),
        })
    }
}
