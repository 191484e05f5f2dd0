import java.io.IOException;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Sorts lines that hold no tab into parts that follow each other. Arguments: input, output. */
public class Sort extends Configured implements Tool {
    public static class Lines extends Mapper<Text, Text, Text, NullWritable> {
        @Override
        protected void map(Text line, Text empty, Context context)
                throws IOException, InterruptedException {
            context.write(line, NullWritable.get());
        }
    }

    @Override
    public int run(String[] paths) throws Exception {
        Job job = Job.getInstance(getConf());
        FileInputFormat.addInputPath(job, new Path(paths[0]));
        FileOutputFormat.setOutputPath(job, new Path(paths[1]));
        job.setInputFormatClass(KeyValueTextInputFormat.class);
        job.setMapperClass(Lines.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(NullWritable.class);
        job.setPartitionerClass(TotalOrderPartitioner.class);
        Path boundaries = new Path(getConf().get("hadoop.tmp.dir"), "boundaries");
        TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), boundaries);
        InputSampler.writePartitionFile(job, new InputSampler.SplitSampler<Text, Text>(10000));
        return job.waitForCompletion(false) ? 0 : 1;
    }

    public static void main(String[] arguments) throws Exception {
        System.exit(ToolRunner.run(new Sort(), arguments));
    }
}
