//! nginx as a plain proxy, which is what passing the same streams on costs without reading them.

use std::fs;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::support::process::{Running, free_address};

pub struct Nginx {
    pub url: String,
    pub process: Running,
    _folder: TempDir,
}

impl Nginx {
    /// One process, with an access log, that passes each event on as it comes.
    pub async fn start(upstream_url: &str) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{ worker_connections 8192; }}
            http {{
                access_log access.log;
                client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
                uwsgi_temp_path .; scgi_temp_path .;
                server {{
                    listen {address} backlog=4096;
                    location / {{ proxy_pass {upstream_url}; proxy_http_version 1.1; proxy_buffering off; }}
                }}
            }}"
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command
            .args(["-c", "nginx.conf", "-e", "stderr", "-p"])
            .arg(folder.path());
        let mut process = Running(command.spawn().expect("nginx must be on the PATH"));
        while TcpStream::connect(address).await.is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "nginx has exited");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Self {
            url: format!("http://{address}"),
            process,
            _folder: folder,
        }
    }
}
