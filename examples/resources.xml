<?xml version="1.0"?>
<!-- Copy this to ~/.local/state/drover/resources.xml and put in your own machines. -->
<flowgraph>
  <scheduler>
    <resource name="big">
      <session type="ssh" host="login.example.org">
        <rem_tmp_dir>~/scratch/jobs</rem_tmp_dir>
      </session>
      <job_manager type="slurm">
        <sbatch_args>--account=project1</sbatch_args>
        <jobs_limit>200</jobs_limit>
        <init_job_cmd>module load openmpi</init_job_cmd>
      </job_manager>
      <tags>gromacs-2024 python-3.12</tags>
      <attribute name="GlueHostBenchmarkSI00">2400</attribute>
      <attribute name="GpuModel" queue="gpu">"A100"</attribute>
    </resource>

    <resource name="department" active="0">
      <session type="ssh" host="pbs.example.org" />
      <job_manager type="pbs">
        <qsub_args>-q batch</qsub_args>
      </job_manager>
    </resource>

    <resource name="desk">
      <session type="unix" />
      <job_manager type="bsh" />
    </resource>
  </scheduler>
</flowgraph>
